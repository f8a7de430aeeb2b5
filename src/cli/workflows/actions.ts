// `tiphys stop`, `terminate`, `suspend`, `resume` and `delete`.
import pLimit from 'p-limit';
import { UserError } from '../../api/errors.ts';
import { failSuspendNodes, patchSpec, resumeWorkflow } from '../../client/actions.ts';
import { selectWorkflows, type WorkflowFilter } from '../../client/selectors.ts';
import type { TargetOptions, WorkflowHandle } from '../../client/target.ts';
import { formatInterruptionNotice } from '../../client/watch.ts';
import { resolveTarget } from '../target.ts';
import { printLines, printNotice, reportError } from '../terminal/output.ts';

const MAX_CONCURRENT_ACTIONS = 8;
const FILTER_FLAGS = ['selector', 'fieldSelector', 'prefix', 'status', 'completed', 'resubmitted', 'older'] as const;

export interface ActionFlags extends TargetOptions, WorkflowFilter {
  all?: boolean;
  dryRun?: boolean;
  force?: boolean;
  nodeFieldSelector?: string;
  message?: string;
  outputParameter?: string[];
}

type Action = (handle: WorkflowHandle) => Promise<void>;

/** As in `argo`, returns the union of the named workflows and those that match the filter. */
async function resolveWorkflows(names: string[], flags: ActionFlags): Promise<WorkflowHandle[]> {
  const hasFilter = flags.all || FILTER_FLAGS.some((flag) => flags[flag]);
  if (names.length === 0 && !hasFilter) throw new UserError('specify a workflow name or a selector: see --help');
  if (names.length > 0 && flags.allNamespaces)
    throw new UserError('a workflow name cannot be combined with -A: use -n');
  const target = await resolveTarget(flags);
  if (hasFilter && target.kind === 'local' && target.isDefault) {
    throw new UserError('to apply a selector to local runs, add --local; for a cluster, pass --kubeconfig');
  }
  const handles = hasFilter ? (await selectWorkflows(target, flags)).map(({ handle }) => handle) : [];
  if (hasFilter && handles.length === 0) printNotice('No workflows found');
  for (const name of names) await target.openWorkflow(name).then((handle) => void handles.push(handle), reportError);
  return [...new Map(handles.map((handle) => [handle.key.uid, handle])).values()];
}

/** An error for one workflow is reported and sets the exit code, but does not stop the others. */
export async function forEachWorkflow(names: string[], flags: ActionFlags, applyAction: Action): Promise<void> {
  const handles = await resolveWorkflows(names, flags);
  await pLimit(MAX_CONCURRENT_ACTIONS).map(handles, (handle) => applyAction(handle).catch(reportError));
}

function runAction(names: string[], flags: ActionFlags, pastTenseVerb: string, applyAction: Action): Promise<void> {
  return forEachWorkflow(names, flags, async (handle) => {
    if (!flags.dryRun) await applyAction(handle);
    const name = flags.allNamespaces ? `${handle.key.namespace}/${handle.key.name}` : handle.key.name;
    await printLines([`workflow ${name} ${pastTenseVerb}${flags.dryRun ? ' (dry-run)' : ''}`]);
    if (flags.dryRun || !(await handle.isInterrupted())) return;
    printNotice(`The change is pending: ${formatInterruptionNotice(handle)}.`);
  });
}

export function runStopCommand(names: string[], flags: ActionFlags): Promise<void> {
  const { nodeFieldSelector: selector, message } = flags;
  return runAction(names, { ...flags, running: true }, 'stopped', (handle) =>
    selector ? failSuspendNodes(handle, selector, message) : patchSpec(handle, { shutdown: 'Stop' }),
  );
}

export function runTerminateCommand(names: string[], flags: ActionFlags): Promise<void> {
  return runAction(names, { ...flags, running: true }, 'terminated', (handle) =>
    patchSpec(handle, { shutdown: 'Terminate' }),
  );
}

export function runSuspendCommand(names: string[], flags: ActionFlags): Promise<void> {
  return runAction(names, flags, 'suspended', (handle) => patchSpec(handle, { suspend: true }));
}

export async function runResumeCommand(names: string[], flags: ActionFlags): Promise<void> {
  const { outputParameter } = flags;
  const outputs =
    outputParameter && (await (await import('../../client/manifests/parameters.ts')).readParameters(outputParameter));
  return runAction(names, flags, 'resumed', async (handle) => {
    if (!(await resumeWorkflow(handle, { ...flags, outputs }))) printNotice(`${handle.key.name} was not suspended.`);
  });
}

export function runDeleteCommand(names: string[], flags: ActionFlags): Promise<void> {
  return runAction(names, flags, 'deleted', (handle) => handle.delete(flags));
}
