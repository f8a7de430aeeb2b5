// The `workflow.*` variables.

import type { Parameter } from '../../api/index.ts';
import { ANNOTATION, INHERITED_SPEC_ANNOTATION } from '../../api/labels.ts';
import { getPodName } from '../../api/node-names.ts';
import { toGoJson } from '../../expr/go-json.ts';
import { formatCreationTime, TIMESTAMP_FORMATS } from '../../expr/strftime.ts';
import { findNode, getNode } from '../nodes/nodes.ts';
import type { DeferredTemplate, EngineState, TransitionContext } from '../state/state.ts';
import { formatParametersJson } from './input-values.ts';
import { createLazySource, type VariableSource, type VariableTable } from './source.ts';
import { getFragments, type LazyValues } from './text.ts';

const WORKFLOW_PREFIX = /^workflow\./;
const GLOBAL_OUTPUT = /^workflow\.outputs\.(parameters|artifacts)\./;

export function createWorkflowSource(context: TransitionContext): VariableSource {
  const staticSource = getStaticSource(context.state);
  const runtimeSource = createLazySource(WORKFLOW_PREFIX, () => buildRuntimeVariables(context));
  return {
    get: (name) => staticSource.get(name) ?? runtimeSource.get(name) ?? (GLOBAL_OUTPUT.test(name) ? null : undefined),
    listNames: (prefix) => [...staticSource.listNames(prefix), ...runtimeSource.listNames(prefix)],
  };
}

type CacheEntry = Pick<EngineState, 'parameters' | 'metadata'> & { source: VariableSource };
const staticSourceCache = new WeakMap<EngineState, CacheEntry>();

function getStaticSource(state: EngineState): VariableSource {
  const { parameters, metadata } = state;
  const cacheEntry = staticSourceCache.get(state);
  if (cacheEntry?.parameters === parameters && cacheEntry.metadata === metadata) return cacheEntry.source;
  const source = createLazySource(WORKFLOW_PREFIX, () => buildStaticVariables(state));
  staticSourceCache.set(state, { parameters, metadata, source });
  return source;
}

/** The variables of the workflow's own parameters: the other `parameters`, and none that changes at run time. */
export function createParameterSource(state: EngineState, parameters: LazyValues): VariableSource {
  return createLazySource(WORKFLOW_PREFIX, () => {
    const table = buildStaticVariables(state);
    for (const [name, value] of parameters) table.set(`workflow.parameters.${name}`, value);
    return table;
  });
}

function buildStaticVariables(state: EngineState): VariableTable {
  const { workflow, parameters } = state;
  const { spec } = state.library;
  const createdAtMs = Date.parse(workflow.creationTimestamp);
  const table: VariableTable = new Map();
  const setVariable = (name: string, value: DeferredTemplate | (() => string | undefined) | undefined): void => {
    if (value !== undefined) table.set(`workflow.${name}`, value);
  };
  setVariable('name', workflow.name);
  setVariable('namespace', workflow.namespace);
  setVariable('uid', workflow.uid);
  setVariable('mainEntrypoint', spec.entrypoint);
  setVariable('serviceAccountName', spec.serviceAccountName ?? '');
  setVariable('priority', spec.priority?.toString());
  setVariable('scheduledTime', workflow.annotations[ANNOTATION.scheduledTime]);
  setVariable('creationTimestamp', workflow.creationTimestamp);
  for (const format of TIMESTAMP_FORMATS)
    setVariable(`creationTimestamp.${format}`, () => formatCreationTime(format, createdAtMs));
  setVariable('creationTimestamp.RFC3339', workflow.creationTimestamp);

  const setGroup = (group: string, entries: [string, DeferredTemplate][], formatJson: () => string): void => {
    setVariable(group, formatJson);
    setVariable(`${group}.json`, formatJson);
    for (const [name, value] of entries) setVariable(`${group}.${name}`, value);
  };
  const values = new Map(parameters.map(({ name, value }) => [name, value]));
  const addValue = (item: Parameter): Parameter => ({
    ...item,
    value: getFragments(values.get(item.name) ?? '').join(''),
  });
  setGroup('parameters', [...values], () => formatParametersJson(spec.arguments?.parameters?.map(addValue)));
  for (const group of ['labels', 'annotations'] as const) {
    const entries: Record<string, string> = { ...workflow[group], ...state.metadata[group] };
    delete entries[INHERITED_SPEC_ANNOTATION];
    setGroup(group, Object.entries(entries), () => toGoJson(entries));
  }
  return table;
}

function buildRuntimeVariables({ state, nowMs }: TransitionContext): VariableTable {
  const table: VariableTable = new Map();
  const { outputs } = state.status;
  table.set('workflow.status', () => getWorkflowPhase(state));
  table.set('workflow.duration', ((nowMs - (state.startedAtMs ?? nowMs)) / 1000).toFixed(6));
  table.set('workflow.failures', () => formatFailures(state));
  for (const { name, value } of outputs?.parameters ?? []) table.set(`workflow.outputs.parameters.${name}`, value);
  for (const artifact of outputs?.artifacts ?? []) table.set(`workflow.outputs.artifacts.${artifact.name}`, artifact);
  return table;
}

function getWorkflowPhase(state: EngineState): string {
  const phase = findNode(state, state.workflow.name)?.status.phase;
  if (phase === 'Skipped') return 'Succeeded';
  return phase === undefined || phase === 'Pending' ? 'Running' : phase;
}

/** Returns a JSON list encoded as a JSON string, including the quotes: that is the form that Argo's users parse. */
function formatFailures(state: EngineState): string {
  const failures = state.failedNodes.map((name) => {
    const { status } = getNode(state, name);
    const { displayName, message = '', phase, finishedAt } = status;
    const templateName = status.templateRef?.template ?? status.templateName ?? '';
    return { displayName, message, templateName, phase, podName: getPodName(state.workflow, status), finishedAt };
  });
  return JSON.stringify(JSON.stringify(failures.length > 0 ? failures : null));
}
