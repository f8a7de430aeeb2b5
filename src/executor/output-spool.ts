// Uploads large output values one at a time, so that neither memory nor an etcd request contains all of them.
import { getErrorMessage } from '../api/errors.ts';
import type { Outputs } from '../api/index.ts';
import { MAX_VALUE_BYTES } from '../api/limits/maximums.ts';
import type { ReportAddress } from '../pod/executor-contract.ts';
import { formatPartName, OUTPUT_PART_BYTES, type OutputKey, type PartCounts } from '../pod/output-parts.ts';
import { writeOutputPart } from './task-result.ts';

/** The API server stores JSON, in which escaping can expand one byte to six. */
const MAX_INLINE_BYTES = 128 * 1024;

export const RESULT_LABEL = 'outputs.result';

export function formatParameterLabel(name: string): string {
  return `output parameter ${name}`;
}

export function assertValueSize(label: string, sizeBytes: number): void {
  if (sizeBytes <= MAX_VALUE_BYTES) return;
  throw new Error(
    `${label} is ${sizeBytes} bytes, over the limit of 1.5 MiB (${MAX_VALUE_BYTES} bytes): pass it as an artifact`,
  );
}

export class OutputSpool {
  private readonly partCounts: PartCounts;
  private inlineBytes = 0;
  private readonly address: ReportAddress;

  /** Each uploaded value is appended to `partCounts`. */
  constructor(address: ReportAddress, partCounts: PartCounts) {
    this.partCounts = partCounts;
    this.address = address;
  }

  /** Returns `value` if it fits in the node's WorkflowTaskResult. Otherwise uploads it and returns undefined. */
  async addValue(key: OutputKey, label: string, value: string | undefined): Promise<string | undefined> {
    const bytes = Buffer.from(value ?? '');
    assertValueSize(label, bytes.length);
    if (this.inlineBytes + bytes.length <= MAX_INLINE_BYTES) {
      this.inlineBytes += bytes.length;
      return value;
    }
    const partCount = Math.ceil(bytes.length / OUTPUT_PART_BYTES);
    try {
      for (let index = 0; index < partCount; index++) {
        const base64 = bytes.toString('base64', index * OUTPUT_PART_BYTES, (index + 1) * OUTPUT_PART_BYTES);
        await writeOutputPart(this.address.namespace, formatPartName(this.address.nodeId, key, index), base64);
      }
    } catch (cause) {
      throw new Error(`cannot report ${label} of ${bytes.length} bytes: ${getErrorMessage(cause)}`, { cause });
    }
    this.partCounts.push([key, partCount]);
    return undefined;
  }

  /** Returns `outputs` without the values that `addValue` uploaded. */
  async addOutputs(outputs: Outputs): Promise<Outputs> {
    const result = await this.addValue('result', RESULT_LABEL, outputs.result);
    const parameters = outputs.parameters?.map((parameter) => ({ ...parameter }));
    for (const [index, parameter] of parameters?.entries() ?? []) {
      parameter.value = await this.addValue(index, formatParameterLabel(parameter.name), parameter.value);
    }
    return { ...outputs, result, parameters };
  }
}
