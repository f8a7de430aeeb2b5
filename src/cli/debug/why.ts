import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { getShortNodeName } from '../../api/node-names.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { listPossibleLockHolders } from '../../client/lock-holders.ts';
import type { TargetOptions, WorkflowHandle } from '../../client/target.ts';
import { formatInterruptionNotice } from '../../client/watch.ts';
import { buildExplanation, type Explanation } from '../../replay/explain.ts';
import { resolveFrameIndex } from '../../replay/frame-selector.ts';
import { resolveTarget } from '../target.ts';
import type { Colors } from '../terminal/colors.ts';
import { getColors, type OutputFlags, printLines, printNotice, printObject } from '../terminal/output.ts';
import { sanitizeLogLine } from '../terminal/text.ts';
import { formatPhaseSymbol } from '../terminal/tree.ts';
import { truncateValue } from './format.ts';
import { isFileName, loadFileSource, loadWorkflowSource } from './source.ts';

const MAX_SUMMARY_WIDTH = 2000;

type WhyFlags = TargetOptions & OutputFlags & { at?: string; tail: number };
type LogReader = (nodeId: string) => Promise<string[] | undefined> | undefined;

interface Report extends Omit<Explanation, 'causes' | 'showsLog'> {
  causes: Report[];
  log?: string[];
}

async function readLogTail(
  handle: WorkflowHandle,
  { status }: Workflow,
  id: string,
  tailLines: number,
): Promise<string[] | undefined> {
  const pod = getOwnValue(status?.nodes, id);
  if (!pod) return undefined;
  const children = (pod.children ?? []).flatMap((childId) => getOwnValue(status?.nodes, childId) ?? []);
  const container = children.find(({ type, phase }) => type === 'Container' && isFailurePhase(phase));
  return (await Array.fromAsync(handle.readLogs(container ?? pod, { tailLines }))).flat();
}

async function attachLogs({ showsLog, ...explanation }: Explanation, readLog: LogReader): Promise<Report> {
  const causes = await Promise.all(explanation.causes.map((cause) => attachLogs(cause, readLog)));
  try {
    return { ...explanation, causes, log: showsLog && (await readLog(explanation.node?.id ?? '')) };
  } catch (error) {
    const facts = [...explanation.facts, { label: 'no log', value: getErrorMessage(error) }];
    return { ...explanation, causes, facts };
  }
}

function formatReport(report: Report, workflowName: string, colors: Colors): string[] {
  const { node, phase, summary, facts, log = [], causes, omittedCauses } = report;
  const name = truncateValue(node ? getShortNodeName(node.name, workflowName) : workflowName);
  const details = [
    ...facts.map(({ label, value }) => `${colors.dim(`${truncateValue(label)}:`)} ${truncateValue(value)}`),
    ...log.map((line) => `${colors.dim('│')} ${truncateValue(sanitizeLogLine(line))}`),
    ...causes.flatMap((cause) => formatReport(cause, workflowName, colors)),
    ...(omittedCauses ? [colors.dim(`… and ${omittedCauses} more`)] : []),
  ];
  const heading = `${formatPhaseSymbol(phase, colors)} ${colors.bold(name)} ${truncateValue(summary, MAX_SUMMARY_WIDTH)}`;
  return [heading, ...details.map((line) => `  ${line}`)];
}

export async function runWhyCommand(name: string, node: string | undefined, flags: WhyFlags): Promise<void> {
  const target = isFileName(name) ? undefined : await resolveTarget(flags);
  const source = await (target ? loadWorkflowSource(target, name) : loadFileSource(name));
  const { handle, replayer } = source;
  if (flags.at !== undefined && !replayer) throw new UserError('--at requires the history, which is unavailable');
  const frameIndex = replayer && flags.at !== undefined ? resolveFrameIndex(replayer, flags.at) : undefined;
  const workflow = replayer && frameIndex !== undefined ? replayer.getWorkflow(frameIndex) : source.workflow;
  // Current lock holders, and the current log of a pod with the same name, do not apply to an earlier event.
  const isCurrent = frameIndex === undefined;
  const otherWorkflows = target && isCurrent ? await listPossibleLockHolders(target, workflow) : [];
  const report = await attachLogs(buildExplanation({ workflow, replayer, frameIndex, otherWorkflows }, node), (id) =>
    handle && isCurrent && flags.tail > 0 ? readLogTail(handle, workflow, id, flags.tail) : undefined,
  );
  if (handle && (await handle.isInterrupted())) printNotice(`Note: ${formatInterruptionNotice(handle)}.`);
  if (flags.output) return printObject(report, flags.output);
  await printLines(formatReport(report, workflow.metadata.name ?? '', getColors(process.stdout)));
}
