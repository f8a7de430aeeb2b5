// `steps.NAME.*` and `tasks.NAME.*`. An output of a completed node has a value or a default, or is null.

import { normalizePodOutput } from '../../api/artifacts/location.ts';
import type { Template } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { runWithoutBudget } from '../../expr/budget.ts';
import { toGoJson } from '../../expr/go-json.ts';
import { resolveTemplate } from '../../spec/library.ts';
import { resolveCall } from '../nodes/calls.ts';
import { findNode, getChildren, getEffectivePhase, getItemNodes, isCompleted } from '../nodes/nodes.ts';
import { getPlan, getTaskNodeName, isLoop, type Task } from '../nodes/plan.ts';
import { checkTextLength } from '../state/budget.ts';
import type { EngineState, Node } from '../state/state.ts';
import { formatResultList, formatValueList } from './items.ts';
import { createLazySource, type VariableSource, type VariableTable } from './source.ts';

const NULLABLE_VARIABLE = /^\w+\.[^.]+\.(exitCode|ip|hostNodeName|outputs\.(result|(parameters|artifacts)\..+))$/;

/** Completed nodes never change, and the lists of a wide loop are expensive to build. */
const completedLoopSources = new WeakMap<Node, VariableSource>();

export function createTaskSource(state: EngineState, graph: Node, subject?: Node): VariableSource {
  const { template, scope } = resolveCall(state, graph);
  const plan = getPlan(template);
  let completedTaskSources: Map<Node, VariableSource> | undefined;

  function findSource(variable: string): VariableSource | undefined {
    const [root, name = ''] = variable.split('.', 2);
    const position = root === plan.prefix ? plan.taskPositions.get(name) : undefined;
    if (!position) return undefined;
    const isSubject = subject?.site?.stage === position.stage && subject.site.task === position.task;
    const node = isSubject ? subject : findNode(state, getTaskNodeName(graph, plan, position.stage, position.task));
    if (!node) return undefined;
    let source = isSubject ? undefined : (completedTaskSources?.get(node) ?? completedLoopSources.get(node));
    if (source) return source;
    const task = plan.stages[position.stage]?.tasks[position.task] as Task;
    const caller = { ...task, template: node.status.templateName, templateRef: node.status.templateRef };
    const declaredOutputs = resolveTemplate(state.library, scope, caller)?.template.outputs;
    const isLoopNode = isLoop(task) && node.role !== 'item';
    // A hook handles the failure of its step, so an output that the step never wrote must not prevent it from starting.
    const missingValue = isLoopNode ? '[]' : isSubject && isFailurePhase(node.status.phase) ? '' : null;
    source = createNodeSource(state, node, `${root}.${name}`, { declaredOutputs, isLoopNode, missingValue });
    completedTaskSources ??= new Map();
    if (isCompleted(node) && !isSubject) (isLoopNode ? completedLoopSources : completedTaskSources).set(node, source);
    return source;
  }

  return {
    get: (name) => findSource(name)?.get(name),
    *listNames(prefix: string): Generator<string> {
      const isRoot = prefix === `${plan.prefix}.`;
      const prefixes = isRoot ? plan.taskPositions.keys().map((name) => `${prefix}${name}.`) : [prefix];
      for (const taskPrefix of prefixes) yield* findSource(taskPrefix)?.listNames(taskPrefix) ?? [];
    },
  };
}

interface NodeSourceOptions {
  declaredOutputs: Template['outputs'];
  isLoopNode: boolean;
  /** The value of a declared output parameter that has neither a value nor a default. */
  missingValue: string | null;
}

function createNodeSource(state: EngineState, node: Node, prefix: string, options: NodeSourceOptions): VariableSource {
  const { declaredOutputs, isLoopNode, missingValue } = options;
  const source = createLazySource(/^/, () => {
    const table: VariableTable = new Map();
    const setVariable = (name: string, value: ReturnType<VariableTable['get']>): void => {
      if (value !== undefined) table.set(`${prefix}.${name}`, value);
    };
    const attempts = node.status.type === 'Retry' ? getChildren(state, node) : [];
    const lastAttempt = attempts.findLast((child) => child.status.nodeFlag?.retried);
    const { id, startedAt, finishedAt, podIP, hostNodeName, type } = (lastAttempt ?? node).status;
    const fields = { id, startedAt, finishedAt, ip: podIP, hostNodeName, status: getEffectivePhase(node) };
    for (const [name, value] of Object.entries(fields)) setVariable(name, value);

    const { outputs } = node.status;
    if (isCompleted(node)) {
      for (const { name, valueFrom } of declaredOutputs?.parameters ?? []) {
        setVariable(`outputs.parameters.${name}`, valueFrom?.default ?? missingValue);
      }
      for (const { name } of declaredOutputs?.artifacts ?? []) setVariable(`outputs.artifacts.${name}`, null);
      setVariable('outputs.result', null);
    }
    setVariable('exitCode', outputs?.exitCode);
    setVariable('outputs.result', outputs?.result);
    for (const { name, value } of outputs?.parameters ?? []) setVariable(`outputs.parameters.${name}`, value);
    for (const artifact of outputs?.artifacts ?? []) {
      setVariable(`outputs.artifacts.${artifact.name}`, type === 'Pod' ? normalizePodOutput(artifact) : artifact);
    }
    if (isLoopNode) for (const entry of aggregateOutputs(state, node)) setVariable(...entry);
    return table;
  });
  return {
    ...source,
    get: (name) => source.get(name) ?? (isCompleted(node) && NULLABLE_VARIABLE.test(name) ? null : undefined),
  };
}

/** The outputs of a loop are JSON lists of the outputs of its successful items, in item order. */
function* aggregateOutputs(state: EngineState, loop: Node): Generator<[string, () => string]> {
  // The lists are cached, and a charge must not depend on a cache. The outputs in them have been charged.
  function createLazyText<Value>(values: Value, formatValues: (values: Value) => string): () => string {
    let text: string | undefined;
    return (): string => {
      if (text !== undefined) return text;
      checkTextLength(state, estimateJsonLength(values));
      text = runWithoutBudget(() => formatValues(values));
      return text;
    };
  }
  const items = runWithoutBudget(() => getItemNodes(state, loop));
  const outputs = items.flatMap((item) => (getEffectivePhase(item) === 'Succeeded' ? (item.status.outputs ?? []) : []));
  const results = outputs.flatMap(({ result }) => result ?? []);
  const parametersByItem = outputs.flatMap(({ parameters }) =>
    parameters?.length ? [Object.fromEntries(parameters.map(({ name, value }) => [name, value ?? '']))] : [],
  );
  const valuesByName = new Map<string, string[]>();
  for (const [name, value] of parametersByItem.flatMap((values) => Object.entries(values))) {
    valuesByName.getOrInsert(name, []).push(value);
  }
  yield ['outputs.result', createLazyText(results, formatResultList)];
  yield ['outputs.parameters', createLazyText(parametersByItem, toGoJson)];
  for (const [name, values] of valuesByName)
    yield [`outputs.parameters.${name}`, createLazyText(values, formatValueList)];
}
