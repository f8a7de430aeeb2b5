// Large output values are split into parts. Each part is a separate WorkflowTaskResult, whose `outputs.result` is the
// base64 of a byte range of the value. The node's WorkflowTaskResult is written last, and lists the parts.
import type { Outputs } from '../api/index.ts';
/** Its base64 is 1 MiB, and etcd accepts 1.5 MiB. */
export const OUTPUT_PART_BYTES = 768 * 1024;

/** `result`, or an index into `outputs.parameters`. */
export type OutputKey = 'result' | number;
export type PartCounts = [key: OutputKey, partCount: number][];

export function formatPartName(nodeId: string, key: OutputKey, partIndex: number): string {
  return `${nodeId}-output-${key}-${partIndex}`;
}

export function setOutputValue(outputs: Outputs, key: OutputKey, value: string): void {
  const parameter = typeof key === 'number' ? outputs.parameters?.at(key) : undefined;
  if (parameter) parameter.value = value;
  else if (key === 'result') outputs.result = value;
}
