// Applies each request to retry or skip a node of a running workflow once, and writes its result to an annotation.
// A request is pending until its node has failed: after a crash, the engine may be behind the client's status.
import { getOwnValue } from '../../api/json/values.ts';
import { RERUN_RESPONSE_PREFIX } from '../../api/labels.ts';
import { listAncestorNames, parseGeneration, stripGeneration } from '../../api/node-names.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import { planRerun } from '../../rerun/plan.ts';
import { RERUN_APPLIED, type RerunRequest } from '../../rerun/request.ts';
import { findNode, getNode, isCompleted, listPublishedNodes } from '../nodes/nodes.ts';
import { WorkflowError } from '../state/errors.ts';
import type { EngineState, Node, TransitionContext } from '../state/state.ts';
import { prepareReschedule } from './reschedule.ts';
import { supersedeNodes } from './supersede.ts';

export function handleRerunRequests({ state }: TransitionContext, requests: RerunRequest[]): void {
  const { answers: results } = state.repairs;
  for (const request of requests) {
    const storedResult = getOwnValue(state.workflow.annotations, RERUN_RESPONSE_PREFIX + request.id);
    if (storedResult === undefined || Object.hasOwn(results, request.id)) continue;
    results[request.id] = storedResult;
    if (storedResult === RERUN_APPLIED) recordSkips(state, request);
  }
  state.repairs.waiting = requests.filter(({ id }) => !Object.hasOwn(results, id));
}

export function applyRerunRequests(context: TransitionContext): void {
  for (const request of context.state.repairs.waiting) {
    if (!request.nodes.every((name) => canApplyRerun(context.state, name))) continue;
    try {
      applyRerun(context, request);
      recordResult(context, request, RERUN_APPLIED);
    } catch (error) {
      if (!(error instanceof WorkflowError)) throw error;
      recordResult(context, request, `refused: ${error.message}`);
    }
  }
}

export function rejectPendingRerunRequests(context: TransitionContext): void {
  for (const request of context.state.repairs.waiting) recordResult(context, request, 'refused: workflow completed');
}

function recordResult(context: TransitionContext, { id }: RerunRequest, result: string): void {
  const { state } = context;
  state.repairs.answers[id] = result;
  state.repairs.waiting = state.repairs.waiting.filter((request) => request.id !== id);
  const annotations = { ...state.metadata.annotations, [RERUN_RESPONSE_PREFIX + id]: result };
  state.metadata = { ...state.metadata, annotations };
  context.changedParts.add('metadata');
}

function recordSkips(state: EngineState, { action, nodes, outputs = {} }: RerunRequest): void {
  if (action === 'skip') for (const name of nodes) state.repairs.skips[stripGeneration(name)] = outputs;
}

/** Returns true if the outermost completed ancestor of the node `name` is fulfilled, including its hooks. */
function canApplyRerun(state: EngineState, name: string): boolean {
  const currentGeneration = getOwnValue(state.repairs.generations, stripGeneration(name)) ?? 0;
  if (parseGeneration(name) !== currentGeneration) return parseGeneration(name) < currentGeneration;
  const node = findNode(state, stripGeneration(name));
  return node !== undefined && isCompleted(node) && findOutermostCompleted(state, node).settled === true;
}

function findOutermostCompleted(state: EngineState, node: Node): Node {
  let outermostNode = node;
  for (const name of listAncestorNames(node.status.name)) {
    const owner = findNode(state, name);
    if (owner && !isCompleted(owner)) break;
    outermostNode = owner ?? outermostNode;
  }
  return outermostNode;
}

/** @throws WorkflowError, before any state change, if the request is rejected. */
function applyRerun(context: TransitionContext, request: RerunRequest): void {
  const { state } = context;
  const plan = planRerun(new NodeTree(listPublishedNodes(state), state.workflow.name), { ...request, isRunning: true });
  if (!plan.ok) throw new WorkflowError(plan.message);
  const resolveNode = (publishedName: string): Node => getNode(state, stripGeneration(publishedName));
  const roots = [...new Set(request.nodes.map((name) => findOutermostCompleted(state, resolveNode(name))))];
  const reschedulers = roots.map((root) => prepareReschedule(context, root));
  const supersededNodes = [...plan.reset, ...plan.discarded].map(({ name }) => resolveNode(name));
  supersedeNodes(context, roots, supersededNodes);
  recordSkips(state, request);
  for (const rescheduleRoot of reschedulers) rescheduleRoot();
}
