import { UserError } from '../../api/errors.ts';
import { readParameters } from '../../client/manifests/parameters.ts';
import { type PreparedRerun, planRetry, planSkip } from '../../client/rerun/retry.ts';
import { readSuppliedOutputs } from '../../client/rerun/supplied-outputs.ts';
import type { WorkflowHandle } from '../../client/target.ts';
import { formatTable, isDataFormat, printLines, printNotice } from '../terminal/output.ts';
import { type ActionFlags, forEachWorkflow } from './actions.ts';
import { createWorkflowPrinter } from './get.ts';
import { type FollowFlags, followWorkflows } from './watch.ts';

const MAX_LISTED_STEPS = 50;

type RerunFlags = ActionFlags & FollowFlags;
type RetryFlags = RerunFlags & { node?: string[]; with?: string[]; parameter?: string[]; restartSuccessful?: boolean };
type Planner = (handle: WorkflowHandle) => Promise<PreparedRerun>;

function formatPlan({ workflow, steps, reusedCount }: PreparedRerun, isDryRun: boolean): string[] {
  const reuseSummary = `${reusedCount} completed ${reusedCount === 1 ? 'step is' : 'steps are'} reused`;
  const rows = formatTable(steps.slice(0, MAX_LISTED_STEPS).map(({ name, reason }) => [`  ${name}`, reason]));
  return [
    `${workflow.metadata.name} ${isDryRun ? 'would continue' : 'continues'} from ${steps.length > 0 ? 'these steps' : 'where it stopped'}; ${reuseSummary}.`,
    ...rows,
    ...(steps.length > rows.length ? [`  and ${steps.length - rows.length} more`] : []),
  ];
}

async function printPlan(plan: PreparedRerun, { dryRun, output }: RerunFlags): Promise<void> {
  const lines = formatPlan(plan, dryRun === true);
  for (const line of [...plan.notices, ...(output ? lines : [])]) printNotice(line);
  if (!output) await printLines(lines);
}

async function rerunWorkflows(names: string[], flags: RerunFlags, createPlan: Planner): Promise<void> {
  const printWorkflow = createWorkflowPrinter(flags);
  const [localHandles, followedHandles]: [WorkflowHandle[], WorkflowHandle[]] = [[], []];
  await forEachWorkflow(names, flags, async (handle) => {
    const plan = await createPlan(handle);
    // A running workflow may reject the request, so its plan is printed only after it is applied.
    if (flags.dryRun || !plan.isLive) await printPlan(plan, flags);
    if (flags.dryRun) return;
    if (!(await plan.apply()))
      printNotice(
        'The request is stored but not applied yet: the controller is down, or a hook of the step is running.',
      );
    else if (plan.isLive) await printPlan(plan, flags);
    const hasNoProcess = handle.backend.kind === 'local' && !plan.isLive;
    (hasNoProcess ? localHandles : followedHandles).push(handle);
    if (flags.output && !(hasNoProcess && isDataFormat(flags.output))) await printWorkflow(await handle.read());
  });
  const output = isDataFormat(flags.output) ? flags.output : undefined;
  // A completed local run has no process, so this process executes it.
  for (const handle of localHandles) await (await import('../run/attach.ts')).attachToRun(handle, { output });
  await followWorkflows(followedHandles, flags);
}

export async function runRetryCommand(names: string[], flags: RetryFlags): Promise<void> {
  const { node: nodes, with: files, restartSuccessful, nodeFieldSelector: restartSelector } = flags;
  if ((restartSuccessful === true) !== (restartSelector !== undefined))
    throw new UserError('--restart-successful and --node-field-selector require each other; see also --node');
  const parameters = Object.fromEntries(await readParameters(flags.parameter));
  // As in `argo`, a selector matches only workflows that can be retried.
  const phases = ['Failed', 'Error', ...(restartSuccessful ? ['Succeeded'] : [])];
  const filter = flags.selector || flags.fieldSelector ? { status: phases } : {};
  const options = { nodes, files, restartSelector, parameters };
  await rerunWorkflows(names, { ...flags, ...filter }, (handle) => planRetry(handle, options));
}

export async function runSkipCommand(
  name: string,
  node: string,
  flags: RerunFlags & { outputs?: string },
): Promise<void> {
  const outputs = await readSuppliedOutputs(flags.outputs);
  const parameters = await readParameters(flags.outputParameter);
  await rerunWorkflows([name], flags, (handle) => planSkip(handle, { node, parameters, ...outputs }));
}
