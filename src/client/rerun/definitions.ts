// Finds a step by name, and the task and template that define it.
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { stripGeneration } from '../../api/node-names.ts';
import { getPlan, type Task } from '../../engine/index.ts';
import { findNodeByName } from '../../replay/node-names.ts';
import { isGraph, type NodeTree } from '../../rerun/node-tree.ts';
import { admitWorkflow } from '../../spec/admit.ts';
import { getEffectiveSpec } from '../../spec/effective-spec.ts';
import type { ResolvedTemplate, TemplateCaller, TemplateLibrary } from '../../spec/library.ts';
import { getLocalScope, resolveTemplate } from '../../spec/library.ts';

export interface StepDefinition {
  task?: Task;
  /** Undefined if the template's name is only known at run time. */
  resolved?: ResolvedTemplate;
  /** Whether a later step references its `outputs.result`. */
  isResultRead: boolean;
}

/** Returns the templates that `workflow` was admitted with, from its stored copies. */
export async function loadTemplateLibrary(workflow: Workflow): Promise<TemplateLibrary> {
  const { metadata, status } = workflow;
  const { storedWorkflowTemplateSpec, storedTemplates = {} } = status ?? {};
  const object = { ...workflow, status: { storedWorkflowTemplateSpec, storedTemplates } };
  const admission = await admitWorkflow(object, { fetchTemplate: async () => undefined });
  const source = admission.ok ? admission : { spec: getEffectiveSpec(workflow), stored: storedTemplates };
  return { workflowName: metadata.name ?? '', spec: source.spec, stored: source.stored };
}

/** Accepts any form of `query` that `findNodeByName` does. An attempt or a container resolves to its step. */
export function findStep(tree: NodeTree, query: string): NodeStatus {
  const candidates = tree.nodes.map((node) => ({ ...node, name: stripGeneration(node.name), node }));
  return tree.getStep(findNodeByName(candidates, stripGeneration(query), tree.workflowName).node);
}

/** `caller` has the resolved template names, for a task whose own `template` or `templateRef` contains tags. */
export function findTaskDefinition(
  library: TemplateLibrary,
  graph: ResolvedTemplate,
  taskName: string,
  caller?: TemplateCaller,
): StepDefinition | undefined {
  const { taskPositions, stages, referencedResults } = getPlan(graph.template);
  const position = taskPositions.get(taskName);
  const task = position && stages[position.stage]?.tasks[position.task];
  if (!task) return undefined;
  const resolvedTemplate =
    resolveTemplate(library, graph.scope, task) ?? (caller && resolveTemplate(library, graph.scope, caller));
  return { task, resolved: resolvedTemplate, isResultRead: referencedResults.has(taskName) };
}

export function getNodeDefinition(library: TemplateLibrary, tree: NodeTree, node: NodeStatus): StepDefinition {
  const step = tree.getStep(node);
  const caller = { template: step.templateName, templateRef: step.templateRef };
  const graphNode = tree.getAncestry(step).slice(1).find(isGraph);
  const graph = graphNode && !step.nodeFlag?.hooked && getNodeDefinition(library, tree, graphNode).resolved;
  const taskPath = stripGeneration(step.name).replace(/\([^(]*\)$/, '');
  const definition = graph && findTaskDefinition(library, graph, taskPath.split('.').at(-1) ?? '', caller);
  if (definition) return definition;
  const scope = step.templateScope ?? getLocalScope(library);
  return { resolved: resolveTemplate(library, scope, caller), isResultRead: false };
}
