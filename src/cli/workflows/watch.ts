// `tiphys watch`, and the `--wait`, `--watch` and `--log` flags of other commands.
import type { Workflow } from '../../api/index.ts';
import type { TargetOptions, WorkflowHandle } from '../../client/target.ts';
import { watchUntilCompleted } from '../../client/watch.ts';
import { resolveTarget } from '../target.ts';
import { Display, formatOutcome } from '../terminal/display.ts';
import { type OutputFlags, printLines, printNotice, printObject, reportError } from '../terminal/output.ts';
import { printLogs } from './logs.ts';
import { createNodeFilter, type NodeFilterFlags } from './node-filter.ts';

export interface FollowFlags extends NodeFilterFlags {
  wait?: boolean;
  watch?: boolean;
  log?: boolean;
  /** If set, stdout is reserved for output in this format. */
  output?: string;
}

/** Returns the completed workflow, and sets the exit code to 1 unless it succeeded. */
async function waitForCompletion(handle: WorkflowHandle, onChange?: (workflow: Workflow) => void): Promise<Workflow> {
  let workflow: Workflow = { metadata: handle.key, spec: {} };
  for await (workflow of watchUntilCompleted(handle)) onChange?.(workflow);
  if (workflow.status?.phase !== 'Succeeded') process.exitCode = 1;
  return workflow;
}

async function displayWorkflow(handle: WorkflowHandle, flags: FollowFlags): Promise<Workflow> {
  const filterNodes = createNodeFilter(flags);
  const display = new Display(flags.output ? process.stderr : process.stdout);
  display.onStart(`Watching ${handle.key.name}.`);
  try {
    const workflow = await waitForCompletion(handle, (update) => display.onUpdate(filterNodes(update)));
    display.printSummary(workflow);
    return workflow;
  } finally {
    display.close();
  }
}

async function followWorkflow(handle: WorkflowHandle, flags: FollowFlags): Promise<void> {
  if (flags.watch) return void (await displayWorkflow(handle, flags));
  if (flags.log) await printLogs(handle, undefined, { follow: true });
  const summary = formatOutcome(await waitForCompletion(handle));
  if (flags.output) printNotice(summary);
  else await printLines([summary]);
}

/** Does nothing without `--wait`, `--watch` or `--log`. */
export async function followWorkflows(handles: WorkflowHandle[], flags: FollowFlags): Promise<void> {
  if (!flags.wait && !flags.watch && !flags.log) return;
  await Promise.all(handles.map((handle) => followWorkflow(handle, flags).catch(reportError)));
}

export async function runWatchCommand(name: string, flags: TargetOptions & FollowFlags & OutputFlags): Promise<void> {
  const workflow = await displayWorkflow(await (await resolveTarget(flags)).openWorkflow(name), flags);
  if (flags.output) await printObject(workflow, flags.output);
}
