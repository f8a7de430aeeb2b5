import type { Workflow } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import type { WorkflowSummary } from '../api.ts';

export function buildSummary(key: string, { metadata, status }: Workflow, hasController: boolean): WorkflowSummary {
  return {
    key,
    name: metadata.name ?? '',
    namespace: metadata.namespace ?? '',
    phase: status?.phase || 'Pending',
    message: status?.message,
    progress: status?.progress,
    startMs: toEpochMs(status?.startedAt ?? metadata.creationTimestamp),
    endMs: toEpochMs(status?.finishedAt),
    isLive: hasController && !isTerminalPhase(status?.phase),
  };
}

export function toEpochMs(timestamp: string | null | undefined): number | undefined {
  return timestamp ? Date.parse(timestamp) : undefined;
}
