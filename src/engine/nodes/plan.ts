// The common form of steps and DAG templates: a sequence of stages, each a graph of tasks.
// A DAG is one stage with edges; a steps template is many stages without edges.

import type { DAGTask, Template } from '../../api/index.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { type DependsTree, listDependsTasks, parseDepends } from '../../expr/depends.ts';
import { WorkflowError } from '../state/errors.ts';
import type { EngineState, GraphState, Node, TaskPosition } from '../state/state.ts';
import { resolveCall } from './calls.ts';
import { getNode } from './nodes.ts';

export type Task = DAGTask & { name: string };

export interface Stage {
  tasks: Task[];
  conditions: (DependsTree | undefined)[];
  dependencies: number[][];
  dependents: number[][];
}

export interface Plan {
  style: 'steps' | 'dag';
  /** The prefix of the variables that reference its tasks. */
  prefix: 'steps' | 'tasks';
  stages: Stage[];
  taskPositions: Map<string, { stage: number; task: number }>;
  /** The names of the tasks whose `outputs.result` the template references. */
  referencedResults: Set<string>;
  /** True if the template references the result of a task whose name is computed at run time. */
  hasDynamicResultReference: boolean;
}

const RESULT_REFERENCE = /outputs\??(?:\.result|\.?\[\\?['"]result)/g;
const NAME_BEFORE_OUTPUTS = /(?:steps|tasks)\??(?:\.([\w-]+)|\.?\[\\?['"]([\w-]+)\\?['"]\])\??\.$/;
const MAX_REFERENCE_LENGTH = 300;
const planCache = new WeakMap<Template, Plan>();

export function getPlan(template: Template): Plan {
  return planCache.getOrInsertComputed(template, buildPlan);
}

function buildPlan(template: Template): Plan {
  const groups = (template.dag ? [template.dag.tasks ?? []] : (template.steps ?? [])) as Task[][];
  const taskPositions: Plan['taskPositions'] = new Map();
  for (const [stage, tasks] of groups.entries()) {
    for (const [task, { name }] of tasks.entries()) taskPositions.set(name, { stage, task });
  }
  const text = JSON.stringify([groups, template.outputs]);
  const referencedTaskNames = Array.from(text.matchAll(RESULT_REFERENCE), ({ index }) => {
    const match = NAME_BEFORE_OUTPUTS.exec(text.slice(Math.max(index - MAX_REFERENCE_LENGTH, 0), index));
    return match?.[1] ?? match?.[2];
  });
  return {
    style: template.dag ? 'dag' : 'steps',
    prefix: template.dag ? 'tasks' : 'steps',
    stages: groups.map((tasks) => buildStage(tasks, taskPositions)),
    taskPositions,
    referencedResults: new Set(referencedTaskNames.flatMap((name) => name ?? [])),
    hasDynamicResultReference: referencedTaskNames.includes(undefined),
  };
}

function buildStage(tasks: Task[], taskPositions: Plan['taskPositions']): Stage {
  const conditions = tasks.map((task) => (task.depends ? parseDepends(task.depends) : undefined));
  const dependencies = tasks.map((task, index) => {
    const condition = conditions[index];
    const names = new Set(condition ? listDependsTasks(condition) : task.dependencies);
    return Array.from(names, (name) => getTaskIndex(taskPositions, name));
  });
  const dependents = tasks.map((): number[] => []);
  for (const [task, indexes] of dependencies.entries()) for (const index of indexes) dependents[index]?.push(task);
  return { tasks, conditions, dependencies, dependents };
}

export function getTaskIndex(taskPositions: Plan['taskPositions'], name: string): number {
  const position = taskPositions.get(name);
  if (!position) throw new WorkflowError(`task '${name}' is not defined`);
  return position.task;
}

export function getStageNodeName(graph: Node, stage: number): string {
  return `${graph.status.name}[${stage}]`;
}

export function getTaskNodeName(graph: Node, plan: Plan, stage: number, task: number): string {
  const prefix = plan.style === 'steps' ? getStageNodeName(graph, stage) : graph.status.name;
  return `${prefix}.${plan.stages[stage]?.tasks[task]?.name}`;
}

export function getTaskNode(state: EngineState, { graph, plan }: PlannedGraph, stage: number, task: number): Node {
  return getNode(state, getTaskNodeName(graph, plan, stage, task));
}

type PlannedGraph = Pick<GraphContext, 'graph' | 'plan'>;

export interface GraphContext {
  graph: Node;
  graphState: GraphState;
  template: Template;
  /** The scope in which the graph's tasks resolve template names. */
  scope: string;
  plan: Plan;
}

export type TaskContext = GraphContext & { stage: Stage; task: Task };

export function getGraphContext(state: EngineState, graph: Node): GraphContext {
  const { template, scope } = resolveCall(state, graph);
  return { graph, graphState: graph.work as GraphState, template, scope, plan: getPlan(template) };
}

/** The graph node at `position` is still running, because a graph outlives its tasks. */
export function getTaskContext(state: EngineState, position: TaskPosition): TaskContext {
  const { graph, graphState, template, scope, plan } = getGraphContext(state, getNode(state, position.graph));
  const stage = plan.stages[position.stage] as Stage;
  return { graph, graphState, template, scope, plan, stage, task: stage.tasks[position.task] as Task };
}

/** Returns the steps or DAG node that `node` belongs to, or the workflow node if there is none. */
export function getBoundaryNode(state: EngineState, node: Node): Node {
  return getNode(state, node.site?.graph ?? WORKFLOW_NODE);
}

export function shouldContinueOn(task: Task, phase: 'Failed' | 'Error'): boolean {
  return (phase === 'Failed' ? task.continueOn?.failed : task.continueOn?.error) === true;
}

export function isLoop({ withItems, withParam, withSequence }: Task): boolean {
  return Boolean(withItems?.length || withParam || withSequence);
}
