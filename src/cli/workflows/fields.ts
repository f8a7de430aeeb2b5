// The fields that `list` shares with `get`. They are separate so that `list` does not load the spec schemas.
import type { Parameter, Workflow } from '../../api/index.ts';
import { isAwaitingResume } from '../../client/actions.ts';

const MAX_VALUE_LENGTH = 200;

export type Field = [label: string, value: string | undefined];

/** Returns the phase with the qualifier that `argo list` adds. A running workflow must have decompressed nodes. */
export function formatStatus({ spec, status }: Workflow, isInterrupted: boolean): string {
  const phase = status?.phase || 'Pending';
  if (isInterrupted) return 'Interrupted';
  if (phase === 'Failed' && spec?.shutdown) return 'Failed (Terminated)';
  if (phase !== 'Running') return phase;
  return spec?.suspend || Object.values(status?.nodes ?? {}).some(isAwaitingResume) ? 'Running (Suspended)' : phase;
}

export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 3)}...` : text;
}

/** Tolerates malformed `parameters`, because a workflow that failed validation must still be printed. */
export function toParameterFields(parameters: Parameter[] | undefined, maxLength: number = MAX_VALUE_LENGTH): Field[] {
  const entries = Array.isArray(parameters) ? parameters.filter(Boolean) : [];
  return entries.map(({ name, value }) => [name, truncateText(String(value ?? ''), maxLength)]);
}
