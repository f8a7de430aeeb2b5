import type { NodeStatus, Workflow } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import type { DetailField, Explanation, ExplanationInput } from '../explanation.ts';
import type { NodeView } from '../node-view.ts';

/** `isHidden` marks a node that the engine has not added to the status yet. */
export type ExplainedNode = NodeStatus & { isHidden?: true };

/** An `Explanation` without its node, and with `causes` not yet expanded. */
export interface Reason extends Pick<Explanation, 'summary' | 'showsLog'> {
  facts?: DetailField[];
  causes?: ExplainedNode[];
}

function listNodes({ workflow: { status }, replayer, frameIndex }: ExplanationInput): ExplainedNode[] {
  const statusNodes = status?.nodes ?? {};
  const nodes: ExplainedNode[] = Object.values(statusNodes);
  if (!replayer?.frames.length || isTerminalPhase(status?.phase)) return nodes;
  for (const node of Object.values(replayer.getState(frameIndex ?? replayer.lastFrameIndex).nodes)) {
    if (node.shown || node.role === 'run' || node.work.kind === 'loop' || isTerminalPhase(node.status.phase)) continue;
    if (!Object.hasOwn(statusNodes, node.status.id)) nodes.push({ ...node.status, isHidden: true });
  }
  return nodes;
}

/** The nodes that explanations are built from: the status, plus the engine's state if a history is available. */
export class ExplanationContext extends NodeTree<ExplainedNode> {
  readonly input: ExplanationInput;
  readonly workflow: Workflow;

  constructor(input: ExplanationInput) {
    super(listNodes(input), input.workflow.metadata.name ?? '');
    this.input = input;
    this.workflow = input.workflow;
  }

  /** Returns undefined if there is no history, or if the history is behind the status. */
  getNodeView({ id, phase }: Pick<NodeStatus, 'id' | 'phase'>): NodeView | undefined {
    const { replayer, frameIndex } = this.input;
    const view = replayer?.frames.length ? replayer.getNodeView(id, frameIndex ?? replayer.lastFrameIndex) : undefined;
    return view?.node.status.phase === phase ? view : undefined;
  }
}

/** Omits undefined and empty values. */
export function buildDetails(valuesByLabel: Record<string, string | number | undefined>): DetailField[] {
  const entries = Object.entries(valuesByLabel).filter(([, value]) => value !== undefined && value !== '');
  return entries.map(([label, value]) => ({ label, value: String(value) }));
}
