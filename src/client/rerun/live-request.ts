// Sends a rerun request for a running workflow to the controller, and waits for its result.
import { randomBytes } from 'node:crypto';
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { RERUN_RESPONSE_PREFIX } from '../../api/labels.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { buildRerunAnnotation } from '../../rerun/annotations.ts';
import { RERUN_APPLIED, type RerunRequest } from '../../rerun/request.ts';
import type { WorkflowHandle } from '../target.ts';

const RESULT_TIMEOUT_MS = 30_000;

/** IDs sort by time, and requests are processed in that order. */
export function generateRerunId(): string {
  return `${Date.now().toString(36)}-${randomBytes(3).toString('hex')}`;
}

/** Returns false on timeout, which leaves the request pending. @throws UserError if it is rejected. */
export async function requestRerun(
  handle: WorkflowHandle,
  workflow: Workflow,
  request: RerunRequest,
): Promise<boolean> {
  const { name } = handle.key;
  await handle.patch({ metadata: { annotations: buildRerunAnnotation(workflow, request) } });
  const timeoutSignal = AbortSignal.timeout(RESULT_TIMEOUT_MS);
  for await (const { metadata, status } of handle.watch(timeoutSignal)) {
    const result = metadata.annotations?.[RERUN_RESPONSE_PREFIX + request.id];
    if (result === RERUN_APPLIED) return true;
    if (isTerminalPhase(status?.phase))
      throw new UserError(`${name} completed before the request was applied, and nothing was changed: try again`);
    if (result === undefined) continue;
    throw new UserError(`${result}. Nothing was changed: repeat the command after ${name} has completed`);
  }
  if (!timeoutSignal.aborted) throw new UserError(`workflow ${name} was deleted`);
  return false;
}
