import { stripVTControlCharacters } from 'node:util';
import { UserError } from '../../api/errors.ts';
import type { Template } from '../../api/index.ts';
import { MAIN_CONTAINER } from '../../pod/executor-contract.ts';
import { findNodeTemplate } from '../../spec/node-template.ts';
import type { LogTail } from '../api.ts';
import type { WorkflowProvider } from './source.ts';

const MAX_LINES = 1000;
const MAX_LINE_LENGTH = 4000;

export async function readLogTail(provider: WorkflowProvider, podId: string, container?: string): Promise<LogTail> {
  const pod = Object.values(provider.workflow.status?.nodes ?? {}).find(({ id }) => id === podId);
  if (!pod) throw new UserError('a retry replaced this step, so its log no longer exists');
  const containers = listContainerNames(findNodeTemplate(provider.workflow, pod));
  const batches = provider.readLogs(pod, container ?? containers[0] ?? MAIN_CONTAINER, MAX_LINES + 1);
  const lines = (await Array.fromAsync(batches)).flat();
  return { lines: lines.slice(-MAX_LINES).map(sanitizeLogLine), isTruncated: lines.length > MAX_LINES, containers };
}

function listContainerNames({ containerSet, initContainers = [], sidecars = [] }: Template = {}): string[] {
  const containers = [...(containerSet?.containers ?? [{ name: MAIN_CONTAINER }]), ...initContainers, ...sidecars];
  return containers.flatMap(({ name }) => name ?? []);
}

/** Removes escape sequences, and all but the last state of a progress bar. */
function sanitizeLogLine(line: string): string {
  const text = stripVTControlCharacters(line.split('\r').findLast(Boolean) ?? '');
  return text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text;
}
