// Resolves the template that a node calls.
import type { NodeType, RetryStrategy, Template } from '../../api/index.ts';
import { getTemplateKind } from '../../api/template-kind.ts';
import { resolveTemplate, type TemplateScope } from '../../spec/library.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Call, EngineState, Node } from '../state/state.ts';

export function getCall(node: Node): Call {
  if (!node.call) throw new Error(`node "${node.status.name}" has no template call`);
  return node.call;
}

export function resolveCall(state: EngineState, node: Node): { template: Template; scope: TemplateScope } {
  const { scope, caller } = getCall(node);
  const resolvedCall = resolveTemplate(state.library, scope, caller);
  if (!resolvedCall) throw new WorkflowError(`template ${caller.templateRef?.template ?? caller.template} not found`);
  return resolvedCall;
}

export function getTemplate(state: EngineState, node: Node): Template {
  return resolveCall(state, node).template;
}

export function getRetryStrategy(state: EngineState, node: Node): RetryStrategy | undefined {
  if (node.role === 'attempt') return undefined;
  return getTemplate(state, node).retryStrategy ?? state.library.spec.retryStrategy;
}

const NODE_TYPES = {
  container: 'Pod',
  script: 'Pod',
  containerSet: 'Pod',
  resource: 'Pod',
  data: 'Pod',
  http: 'HTTP',
  plugin: 'Plugin',
  suspend: 'Suspend',
  steps: 'Steps',
  dag: 'DAG',
} as const;

export function getNodeType(state: EngineState, node: Node): NodeType {
  if (getRetryStrategy(state, node)) return 'Retry';
  const template = getTemplate(state, node);
  const kind = getTemplateKind(template);
  if (!kind) throw new WorkflowError(`template '${template.name}' has no template type`);
  return NODE_TYPES[kind];
}
