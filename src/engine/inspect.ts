// Read-only queries on the engine's state, with which replays and dry runs explain its decisions.
export { getRetryStrategy, getTemplate } from './nodes/calls.ts';
export {
  findNode,
  findNodeById,
  getItemNodes,
  getPublishedStatus,
  isCompleted,
  listPublishedNodes,
} from './nodes/nodes.ts';
export type { Plan, Task } from './nodes/plan.ts';
export {
  getGraphContext,
  getPlan,
  getTaskContext,
  getTaskNodeName,
  shouldContinueOn,
} from './nodes/plan.ts';
export { getPodLimit } from './nodes/slots.ts';
export { getMemoryClaim } from './state/budget.ts';
export { findTaskFailure, traceFailedTasks } from './templates/assessment.ts';
export { buildRetryScope, getRetryPolicy } from './templates/retry.ts';
export { buildTaskScope, createCallSource, getTaskSources } from './variables/scope.ts';
export { createScope } from './variables/source.ts';
export { createTaskSource } from './variables/task-variables.ts';
export { renderText, type Scope } from './variables/text.ts';
