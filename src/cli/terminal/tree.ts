// Formats a workflow's nodes as a text tree, each under its enclosing template.
import type { NodePhase, NodeStatus } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import type { Colors } from './colors.ts';
import { sanitizeText } from './text.ts';
import { formatElapsedTime } from './time.ts';

const PHASE_STYLES: Record<NodePhase, [string, 'dim' | 'cyan' | 'green' | 'red']> = {
  Pending: ['◷', 'dim'],
  Running: ['●', 'cyan'],
  Succeeded: ['✔', 'green'],
  Skipped: ['○', 'dim'],
  Omitted: ['○', 'dim'],
  Failed: ['✖', 'red'],
  Error: ['⚠', 'red'],
};

export interface TreeRow {
  node: NodeStatus;
  /** The box-drawing prefix. */
  branch: string;
}

/** An unknown phase, written by another controller, has the style of `Pending`. */
function getPhaseStyle(phase: string): (typeof PHASE_STYLES)[NodePhase] {
  return getOwnValue(PHASE_STYLES, phase) ?? PHASE_STYLES.Pending;
}

export function colorByPhase(phase: string, text: string, colors: Colors): string {
  return colors[getPhaseStyle(phase)[1]](text);
}

export function formatPhaseSymbol(phase: string, colors: Colors): string {
  return colorByPhase(phase, getPhaseStyle(phase)[0], colors);
}

/** Group nodes only order their members, so the tree shows the members instead. */
export function isGroup({ type }: NodeStatus): boolean {
  return type === 'StepGroup' || type === 'TaskGroup';
}

/** Keyed by parent ID. The root node, the exit handler and workflow hooks have the key `undefined`. */
function groupByParent(nodes: NodeStatus[]): Map<string | undefined, NodeStatus[]> {
  const retryIds = new Map(nodes.filter(({ type }) => type === 'Retry').map(({ name, id }) => [name, id]));
  const ids = new Set(nodes.map(({ id }) => id));
  return Map.groupBy(nodes, ({ name, boundaryID }) => {
    const parentId = retryIds.get(/^(.*)\(\d+\)$/s.exec(name)?.[1] ?? '') ?? boundaryID;
    return parentId && ids.has(parentId) ? parentId : undefined;
  });
}

/** `nodes` must be sorted by start time. */
export function buildTreeRows(nodes: NodeStatus[]): TreeRow[] {
  const children = groupByParent(nodes.filter((node) => !isGroup(node)));
  function buildRows(parentId: string | undefined, indent: string): TreeRow[] {
    return (children.get(parentId) ?? []).flatMap((node, index, siblings) => {
      const [branch, childIndent] =
        parentId === undefined ? ['', ''] : index === siblings.length - 1 ? ['└─', '  '] : ['├─', '│ '];
      return [{ node, branch: indent + branch }, ...buildRows(node.id, indent + childIndent)];
    });
  }
  return buildRows(undefined, '');
}

export function hasRun({ phase }: NodeStatus): boolean {
  return phase !== 'Skipped' && phase !== 'Omitted';
}

function formatNode(node: NodeStatus, nowMs: number, colors: Colors): string {
  const details = [hasRun(node) && formatElapsedTime(node, nowMs), sanitizeText(node.message ?? '')].filter(Boolean);
  const name = sanitizeText(node.displayName ?? node.name);
  return `${formatPhaseSymbol(node.phase, colors)} ${name}  ${colors.dim(details.join('  '))}`;
}

/** If the nodes exceed `maxLines`, running and failed nodes have priority. */
export function formatTree(allNodes: NodeStatus[], maxLines: number, nowMs: number, colors: Colors): string[] {
  const nodes = allNodes.filter((node) => !isGroup(node));
  const getPriority = ({ phase }: NodeStatus): number =>
    phase === 'Running' || isFailurePhase(phase) ? 0 : isTerminalPhase(phase) ? 2 : 1;
  const maxNodes = nodes.length > maxLines ? maxLines - 1 : maxLines;
  const visibleNodes = new Set(nodes.toSorted((a, b) => getPriority(a) - getPriority(b)).slice(0, maxNodes));
  const rows = buildTreeRows(nodes.filter((node) => visibleNodes.has(node)));
  const lines = rows.map(({ node, branch }) => colors.dim(branch) + formatNode(node, nowMs, colors));
  const hiddenCount = nodes.length - visibleNodes.size;
  return [...lines, ...(hiddenCount > 0 ? [colors.dim(`… and ${hiddenCount} more`)] : [])];
}
