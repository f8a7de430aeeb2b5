// The steps and tasks that templates define, whether or not they have a node yet.
import type { Template } from '../../api/index.ts';
import { stripGeneration } from '../../api/node-names.ts';
import { getPlan, getTemplate, type Plan, type Task } from '../../engine/index.ts';
import { findNodeTemplate } from '../../spec/node-template.ts';
import type { DetailField } from '../explanation.ts';
import { buildDetails, type ExplainedNode, type ExplanationContext } from './context.ts';

export interface PlannedTask {
  /** The current or future name of its node. */
  name: string;
  task: Task;
  graph: ExplainedNode;
  plan: Plan;
  stage: number;
  index: number;
}

function listPlannedTasks(context: ExplanationContext, graph: ExplainedNode): PlannedTask[] {
  if (graph.type !== 'DAG' && graph.type !== 'Steps') return [];
  const findInlineTemplate = (): Template | undefined => {
    const view = context.getNodeView(graph);
    return view?.node.call && getTemplate(view.context.state, view.node);
  };
  const template = findNodeTemplate(context.workflow, graph) ?? findInlineTemplate();
  if (!template) return [];
  const plan = getPlan(template);
  return plan.stages.flatMap(({ tasks }, stage) =>
    tasks.map((task, index) => {
      const name = `${stripGeneration(graph.name)}${plan.style === 'steps' ? `[${stage}]` : ''}.${task.name}`;
      return { name, task, graph, plan, stage, index };
    }),
  );
}

export function findPlannedTask(context: ExplanationContext, node: ExplainedNode): PlannedTask | undefined {
  const graph = context.getOwner(node);
  return graph && listPlannedTasks(context, graph).find(({ name }) => context.findByName(name) === node);
}

/** Returns the tasks that have neither a node nor a loop item's node. */
export function listUnstartedTasks(context: ExplanationContext): PlannedTask[] {
  const loopNames = new Set(context.nodes.map(({ name }) => stripGeneration(name).replace(/\(\d+:[^)]*\)$/, '')));
  const planned = context.nodes.flatMap((graph) => listPlannedTasks(context, graph));
  return planned.filter(({ name }) => !context.findByName(name) && !loopNames.has(name));
}

export function listDependencies(
  context: ExplanationContext,
  { graph, plan, stage, index }: PlannedTask,
): { name: string; node?: ExplainedNode }[] {
  const { tasks = [], dependencies = [] } = plan.stages[stage] ?? {};
  return (dependencies[index] ?? []).map((dependencyIndex) => {
    const name = tasks[dependencyIndex]?.name ?? '';
    return { name, node: context.findByName(`${stripGeneration(graph.name)}.${name}`) };
  });
}

export function buildDependencyDetails(context: ExplanationContext, planned: PlannedTask): DetailField[] {
  const { depends, dependencies } = planned.task;
  const phases = listDependencies(context, planned).map(({ name, node }) => ({
    label: name,
    value: node?.phase ?? 'not started',
  }));
  return [...buildDetails({ depends, dependencies: dependencies?.join(', ') }), ...phases];
}
