import { UserError } from '../../api/errors.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { openLocalTarget } from '../../client/local/target.ts';
import type { WorkflowHandle } from '../../client/target.ts';
import { continueLocalRun } from '../../standalone/execution.ts';
import type { OutputFlags } from '../terminal/output.ts';
import { runInTerminal } from './run.ts';

async function findIncompleteRun(): Promise<WorkflowHandle> {
  const entries = await openLocalTarget().listWorkflows();
  const incompleteRuns = entries.filter(({ workflow }) => !isTerminalPhase(workflow.status?.phase));
  const entry = incompleteRuns.find(({ isInterrupted }) => isInterrupted) ?? incompleteRuns[0];
  if (!entry) throw new UserError('there is no incomplete local run');
  return entry.handle;
}

export async function runAttachCommand(name: string | undefined, flags: OutputFlags): Promise<void> {
  const handle = await (name === undefined ? findIncompleteRun() : openLocalTarget().openWorkflow(name));
  await attachToRun(handle, flags, [`Continuing ${handle.key.name}. Interrupted steps are marked Error and retried.`]);
}

export function attachToRun({ backend }: WorkflowHandle, flags: OutputFlags, notices: string[] = []): Promise<void> {
  if (backend.kind !== 'local') throw new Error(`cannot attach to a workflow on a ${backend.kind}`);
  return runInTerminal(flags, notices, (options) => continueLocalRun(backend.directory, options));
}
