// Builds the pod builder's input for one attempt, with every tag resolved.

import { POD_SPEC_FIELDS, type PodRequest } from '../../api/attempt.ts';
import type { Template, Volume } from '../../api/index.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { getHeldLocks } from '../lifecycle/locks.ts';
import { getRetryStrategy, getTemplate } from '../nodes/calls.ts';
import { findNodeById, getCallNode, getChildren, getNode, getOwner, isHook } from '../nodes/nodes.ts';
import { getTaskContext } from '../nodes/plan.ts';
import { tryEvaluate } from '../state/errors.ts';
import type { EngineState, Node, PodState, TransitionContext } from '../state/state.ts';
import { buildTemplateScope, getGraphSources, getTemplateSources } from '../variables/scope.ts';
import { getExpandedInputs } from '../variables/shared-values.ts';
import { createScope } from '../variables/source.ts';
import { renderDeep } from '../variables/text.ts';

export function buildPodRequest(context: TransitionContext, node: Node, { podName, replaces }: PodState): PodRequest {
  const { state } = context;
  const scope = buildTemplateScope(context, node);
  const podFields = getPodFields(getTemplate(state, node));
  const template = { ...renderDeep(podFields, scope), inputs: getExpandedInputs(context, node) };
  const fields = POD_SPEC_FIELDS.filter((field) => field !== 'volumes' && state.library.spec[field] !== undefined);
  const entries = fields.map((field) => [field, renderDeep(state.library.spec[field], scope)]);
  const workflow: PodRequest['workflow'] = { ...Object.fromEntries(entries), ...resolveScheduling(context, node) };
  const volumes = [...resolveVolumes(context, node, podFields), ...(state.status.persistentVolumeClaims ?? [])];
  if (volumes.length > 0) workflow.volumes = volumes;
  const workflowDeadlineMs = node.inExitHandler ? undefined : getNode(state, WORKFLOW_NODE).timers?.deadline;
  const deadlineMs = Math.min(node.timers?.deadline ?? Infinity, workflowDeadlineMs ?? Infinity);
  return {
    podName,
    nodeName: node.publishedName ?? node.status.name,
    nodeId: node.status.id,
    template,
    workflow,
    // If the pod needs a repository that cannot be resolved, the pod builder reports that it is missing.
    repository: tryEvaluate(() => renderDeep(state.repository, scope)),
    capturesResult: isResultRead(state, node),
    deadlineMs: Number.isFinite(deadlineMs) ? deadlineMs : undefined,
    timeoutAtMs: node.timers?.deadline,
    onExit: node.inExitHandler === true,
    avoidHosts: findFailedHosts(state, node),
    heldLocks: getHeldLocks(state, node),
    replaces,
  };
}

/** The scheduling fields of the pod's boundary template override those of the workflow spec. */
function resolveScheduling(context: TransitionContext, node: Node): PodRequest['workflow'] {
  const boundary = findNodeById(context.state, node.status.boundaryID);
  if (!boundary) return {};
  const { nodeSelector, affinity, tolerations } = getTemplate(context.state, boundary);
  const entries = Object.entries({ nodeSelector, affinity, tolerations });
  const fields = entries.filter(([, value]) => Object.keys(value ?? {}).length > 0);
  return fields.length > 0 ? renderDeep(Object.fromEntries(fields), buildTemplateScope(context, boundary)) : {};
}

const podFieldsCache = new WeakMap<Template, Template>();

/** Returns `template` without the fields that the engine resolves at other times and in other scopes. */
function getPodFields(template: Template): Template {
  return podFieldsCache.getOrInsertComputed(template, () => {
    const { inputs, metrics, retryStrategy, memoize, synchronization, ...podFields } = template;
    return podFields;
  });
}

/** A volume may reference a step output of any enclosing template. Until that exists, an unmounted one is omitted. */
function resolveVolumes(context: TransitionContext, node: Node, podFields: Template): Volume[] {
  const volumes = context.state.library.spec.volumes ?? [];
  if (volumes.length === 0) return [];
  const sources = getTemplateSources(context, node);
  for (let { site } = node; site; { site } = getNode(context.state, site.graph)) {
    sources.push(...getGraphSources(context, getNode(context.state, site.graph)));
  }
  const scope = createScope(context, sources);
  const templateJson = JSON.stringify(podFields);
  return volumes.flatMap((volume) => {
    const isMounted = templateJson.includes(`"name":${JSON.stringify(volume.name)}`);
    return isMounted ? renderDeep(volume, scope) : (tryEvaluate(() => renderDeep(volume, scope)) ?? []);
  });
}

function isResultRead(state: EngineState, node: Node): boolean {
  const { metrics, memoize, outputs } = getTemplate(state, node);
  // A later workflow may read a memoized result.
  if (memoize || outputs?.result !== undefined) return true;
  if (metrics && JSON.stringify(metrics).includes('outputs.result')) return true;
  const callNode = getCallNode(state, node);
  if (!callNode.site || isHook(callNode)) return false;
  const { plan, task } = getTaskContext(state, callNode.site);
  return plan.referencedResults.has(task.name) || plan.hasDynamicResultReference;
}

function findFailedHosts(state: EngineState, node: Node): string[] | undefined {
  const hosts = new Set<string>();
  for (let ancestor = node; ancestor.role !== 'run'; ancestor = getOwner(state, ancestor)) {
    const retry = getOwner(state, ancestor);
    if (ancestor.role !== 'attempt' || !getRetryStrategy(state, retry)?.affinity?.nodeAntiAffinity) continue;
    const descendants = new Set(getChildren(state, retry));
    for (const descendant of descendants) {
      const { hostNodeName, phase } = descendant.status;
      if (hostNodeName && isFailurePhase(phase)) hosts.add(hostNodeName);
      for (const child of getChildren(state, descendant)) descendants.add(child);
    }
  }
  return hosts.size > 0 ? [...hosts] : undefined;
}
