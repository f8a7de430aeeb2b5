import type { Workflow } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { compareStrings } from '../../client/compare-strings.ts';
import { tryDecompressNodes } from '../../client/nodes.ts';
import { selectWorkflows, type WorkflowFilter } from '../../client/selectors.ts';
import type { ListedWorkflow, TargetOptions } from '../../client/target.ts';
import { resolveTarget } from '../target.ts';
import { formatTable, getColors, isDataFormat, printLines, printList, printNotice } from '../terminal/output.ts';
import { formatDuration, formatElapsedTime } from '../terminal/time.ts';
import { colorByPhase } from '../terminal/tree.ts';
import { formatStatus, toParameterFields, truncateText } from './fields.ts';

const MAX_PARAMETER_LENGTH = 50;
const MAX_MESSAGE_LENGTH = 200;

export interface ListFlags extends TargetOptions, WorkflowFilter {
  output?: 'name' | 'json' | 'yaml' | 'wide';
  headers: boolean;
}

/** As in `argo list`: incomplete workflows, newest first, and then the others by descending `finishedAt`. */
function sortByFinishTime(entries: ListedWorkflow[]): ListedWorkflow[] {
  const getFinishTime = ({ workflow }: ListedWorkflow): string => workflow.status?.finishedAt || 'never';
  return entries.sort((a, b) => compareStrings(getFinishTime(b), getFinishTime(a)));
}

/** `PENDING/RUNNING/COMPLETED` */
function formatPodCounts({ status }: Workflow): string {
  const phases = Object.values(status?.nodes ?? {}).flatMap(({ type, phase }) => (type === 'Pod' ? phase : []));
  const runningCount = phases.filter((phase) => phase === 'Running').length;
  const completedCount = phases.filter(isTerminalPhase).length;
  return `${phases.length - runningCount - completedCount}/${runningCount}/${completedCount}`;
}

function formatParameters({ spec }: Workflow): string {
  const fields = toParameterFields(spec?.arguments?.parameters, MAX_PARAMETER_LENGTH);
  return fields.map((field) => field.join('=')).join(',');
}

function tryExpandStatus({ handle, workflow }: ListedWorkflow): Promise<Workflow> {
  return handle.expandStatus(workflow).catch(() => workflow);
}

async function formatWorkflowTable(entries: ListedWorkflow[], flags: ListFlags): Promise<string[]> {
  const { allNamespaces, output, headers } = flags;
  const [isWide, nowMs, colors] = [output === 'wide', Date.now(), getColors(process.stdout)];
  const header = [
    ...(allNamespaces ? ['NAMESPACE'] : []),
    ...['NAME', 'STATUS', 'AGE', 'DURATION', 'PRIORITY', 'MESSAGE'],
    ...(isWide ? ['P/R/C', 'PARAMETERS'] : []),
  ];
  const rows = headers ? [header] : [];
  for (const entry of entries) {
    let { workflow, isInterrupted } = entry;
    if (isWide) workflow = await tryExpandStatus(entry);
    // A summary status includes the waiting Suspend nodes, which are the only nodes that the narrow table reads.
    else if (workflow.status?.phase === 'Running') workflow = await tryDecompressNodes(workflow);
    const { metadata, spec, status = {} } = workflow;
    rows.push([
      ...(allNamespaces ? [metadata.namespace ?? ''] : []),
      metadata.name ?? '',
      formatStatus(workflow, isInterrupted),
      formatDuration(nowMs - Date.parse(metadata.creationTimestamp ?? '')),
      formatElapsedTime(status, nowMs) || '0s',
      String(spec?.priority ?? 0),
      truncateText(String(status.message ?? ''), MAX_MESSAGE_LENGTH),
      ...(isWide ? [formatPodCounts(workflow), formatParameters(workflow)] : []),
    ]);
  }
  const isStatusCell = (cell: string, column: number): boolean => header[column] === 'STATUS' && cell !== 'STATUS';
  return formatTable(rows, (cell, _, column) =>
    isStatusCell(cell, column) ? colorByPhase(cell.replace(/ .*/, ''), cell, colors) : cell,
  );
}

async function* expandStatuses(entries: ListedWorkflow[]): AsyncGenerator<Workflow> {
  for (const entry of entries) yield await tryExpandStatus(entry);
}

export async function runListCommand(flags: ListFlags): Promise<void> {
  const entries = sortByFinishTime(await selectWorkflows(await resolveTarget(flags), flags));
  if (isDataFormat(flags.output)) await printList(expandStatuses(entries), flags.output);
  else if (entries.length === 0) printNotice('No workflows found');
  else if (flags.output === 'name') await printLines(entries.map(({ handle }) => handle.key.name));
  else await printLines(await formatWorkflowTable(entries, flags));
}
