// Finds a node's template from the Workflow object alone, so not an inline template.
import type { NodeStatus, Template, Workflow } from '../api/index.ts';
import { isPodBacked } from '../api/status/node-type.ts';
import { isTemporalStep } from '../api/temporal-step.ts';
import { getEffectiveSpec } from './effective-spec.ts';
import { getLocalScope, resolveTemplate } from './library.ts';

export function findNodeTemplate(workflow: Workflow, node: NodeStatus): Template | undefined {
  const { metadata, status } = workflow;
  const [workflowName, stored] = [metadata.name ?? '', status?.storedTemplates ?? {}];
  const library = { workflowName, spec: getEffectiveSpec(workflow), stored };
  const caller = { template: node.templateName, templateRef: node.templateRef };
  return resolveTemplate(library, node.templateScope ?? getLocalScope(library), caller)?.template;
}

/** A Temporal step has the node type of any plugin, but no pod. */
export function hasPod(workflow: Workflow, node: NodeStatus): boolean {
  return isPodBacked(node.type) && !(node.type === 'Plugin' && isTemporalStep(findNodeTemplate(workflow, node)));
}
