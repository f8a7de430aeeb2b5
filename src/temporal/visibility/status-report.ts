// The results of the status queries, and the current details in Temporal's UI.
import type { NodePhase, NodeType } from '../../api/index.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { type EngineState, findNode, isCompleted, type Node } from '../../engine/index.ts';
import { truncateText } from './outcome.ts';
import { formatStepName, sanitizeName } from './step-names.ts';

const MAX_REPORTED_NODES = 200;
const MAX_REPORTED_LOCKS = 5;
/** Temporal's limit for the current details is 20,000 bytes. */
const MAX_DETAIL_ROWS = 30;
const PUBLIC_WAIT_REASONS: Record<string, string | undefined> = {
  answer: 'controller',
  members: 'children',
  slot: 'parallelism',
};

interface WaitReport {
  awaits?: string;
  /** When a backoff or a suspend duration ends. */
  until?: string;
  /** This and `locks` can contain user values, so only a detailed report has them. */
  message?: string;
  locks?: string[];
}

interface NodeReport extends WaitReport {
  step: string;
  template?: string;
  type?: NodeType;
  phase?: NodePhase;
  /** This and `name` derive from loop items, so only a detailed report has them. */
  id?: string;
  name?: string;
}

export interface StatusReport extends WaitReport {
  phase: NodePhase;
  progress?: string;
  incompleteNodeCount: number;
  /** At most `MAX_REPORTED_NODES`. Those that wait only for their children are last. */
  nodes: NodeReport[];
  isCancellationRejected?: boolean;
}

function getWaitReason({ controls, usage }: EngineState, { awaits, role }: Node): string {
  const isSchedulable = awaits === undefined || (role === 'run' && awaits === 'members');
  if (isSchedulable && controls.suspend) return 'resume';
  if (isSchedulable && usage?.isQueued) return 'memory';
  return awaits ? (PUBLIC_WAIT_REASONS[awaits] ?? awaits) : 'scheduler';
}

function buildWaitReport(state: EngineState, node: Node, isDetailed: boolean): WaitReport {
  const { status, timers, locks } = node;
  const awaitedLocks = locks?.held === false ? locks.wanted.slice(0, MAX_REPORTED_LOCKS) : undefined;
  return {
    awaits: isCompleted(node) ? undefined : getWaitReason(state, node),
    until: timers?.wake === undefined ? undefined : formatTimestamp(timers.wake),
    message: isDetailed && status.message ? truncateText(status.message) : undefined,
    locks: isDetailed ? awaitedLocks?.map(({ name }) => name.slice(0, 200)) : undefined,
  };
}

function buildNodeReport(state: EngineState, node: Node, isDetailed: boolean): NodeReport {
  const { id, name, type, phase, templateName, templateRef } = node.status;
  // Until a node has its type, the template name may be a user value that names no template.
  const isResolved = type !== 'Skipped' && type !== 'TaskGroup';
  const template = isResolved ? (templateRef?.template ?? templateName) : undefined;
  return {
    step: formatStepName(name, state.workflow.name),
    template: template && sanitizeName(template),
    type: type === 'Skipped' ? undefined : type,
    phase,
    ...buildWaitReport(state, node, isDetailed),
    ...(isDetailed && { id, name: truncateText(name) }),
  };
}

/** Unless `isDetailed`, the report contains no user values. */
export function buildStatusReport(state: EngineState, isDetailed: boolean): StatusReport {
  const workflowNode = findNode(state, WORKFLOW_NODE) as Node;
  const { parents = [], leaves = [] } = Object.groupBy(
    Object.values(state.nodes).filter((node) => node.role !== 'run' && node.role !== 'stage' && !isCompleted(node)),
    ({ awaits }) => (awaits === 'members' ? 'parents' : 'leaves'),
  );
  return {
    phase: workflowNode.status.phase ?? 'Pending',
    progress: workflowNode.status.progress ?? '0/0',
    ...buildWaitReport(state, workflowNode, isDetailed),
    incompleteNodeCount: leaves.length + parents.length,
    nodes: [...leaves, ...parents].slice(0, MAX_REPORTED_NODES).map((node) => buildNodeReport(state, node, isDetailed)),
  };
}

/** Returns Markdown, in which every name is a code span. */
export function formatCurrentDetails(report: StatusReport): string {
  const { phase, progress, awaits, nodes, incompleteNodeCount } = report;
  const rows = nodes.slice(0, MAX_DETAIL_ROWS).map((node) => {
    const wait = node.until ? `${node.awaits}, until ${node.until}` : node.awaits;
    return `| \`${node.step}\` | ${node.template ? `\`${node.template}\`` : ''} | ${node.phase} | ${wait} |`;
  });
  const paragraphs = [
    `**${phase}**${progress ? ` (${progress})` : ''}${awaits && awaits !== 'children' ? `, awaits ${awaits}` : ''}`,
    report.isCancellationRejected && 'A cancellation request was rejected. Use `argo stop`.',
    rows.length > 0 && ['| Step | Template | Phase | Awaits |', '|---|---|---|---|', ...rows].join('\n'),
    incompleteNodeCount > rows.length && `${incompleteNodeCount - rows.length} more nodes are incomplete.`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
