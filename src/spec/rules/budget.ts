// Rejects a workflow that exceeds its budget if its steps succeed. The estimates are lower bounds: a value that
// depends on an output, an expression or a condition counts as its minimum.

import type { Arguments, DAGTask, Sequence, Template } from '../../api/index.ts';
import { describeLimit, getMaxTextLength, type WorkflowBudget } from '../../api/limits/budget.ts';
import { MAX_CALL_DEPTH } from '../../api/limits/maximums.ts';
import { parseTags } from '../../expr/tags.ts';
import { applyTemplateDefaults, findTemplateByName, getReferenceScope } from '../library.ts';
import type { Resource } from './context.ts';
import type { ValidationTarget } from './workflow.ts';

/** Past this many tasks, further calls count as one node each. */
const MAX_VISITED_TASKS = 50_000;
const MAX_STATIC_LENGTH = 4096;
/** A `depends` with only names and `&&` is true whenever the other tasks succeed or are skipped. */
const CONDITIONAL_DEPENDS = /[.!|]/;

/** A value's minimum length, and its text if that is static and short. */
interface Estimate {
  length: number;
  text?: string;
}

/** By variable name. */
type Estimates = Map<string, Estimate>;

interface Call {
  resource: Resource;
  template: Template;
  inputs: Estimates;
  depth: number;
}

function estimateText(text: string, variables: Estimates[]): Estimate {
  const parts = parseTags(text).map((segment): Estimate => {
    if (segment.kind === 'text') return { length: segment.text.length, text: segment.text };
    const name = segment.kind === 'variable' && !segment.inner ? segment.name : '';
    return variables.find((estimates) => estimates.has(name))?.get(name) ?? { length: 0 };
  });
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const isStatic = length <= MAX_STATIC_LENGTH && parts.every((part) => part.text !== undefined);
  return { length, text: isStatic ? parts.map((part) => part.text).join('') : undefined };
}

function countSequence({ count, start = 0, end }: Sequence, variables: Estimates[]): number {
  const toNumber = (value: string | number): number => Number(estimateText(String(value), variables).text);
  return (end === undefined ? toNumber(count ?? 0) : Math.abs(toNumber(end) - toNumber(start)) + 1) || 0;
}

function countList(text: string | undefined): number {
  try {
    const list: unknown = JSON.parse(text ?? '[]');
    return Array.isArray(list) ? list.length : 0;
  } catch {
    return 0;
  }
}

/** Undefined if the task is not a loop. */
function countItems({ withItems, withParam, withSequence }: DAGTask, variables: Estimates[]): number | undefined {
  if (withItems?.length) return withItems.length;
  if (withParam) return countList(estimateText(withParam, variables).text);
  return withSequence && Math.max(countSequence(withSequence, variables), 0);
}

class SizeEstimator {
  /** The first limit that was exceeded. */
  error?: string;
  private readonly nodeCounts = new Map<Template, Map<string, number>>();
  private readonly globals: Estimates = new Map();
  private visitedTaskCount = 0;
  private readonly target: ValidationTarget;
  private readonly budget: WorkflowBudget;

  constructor(target: ValidationTarget, budget: WorkflowBudget) {
    this.target = target;
    this.budget = budget;
    for (const { name, value } of target.spec.arguments?.parameters ?? []) {
      if (value !== undefined) this.globals.set(`workflow.parameters.${name}`, estimateText(value, [this.globals]));
    }
  }

  estimateInputs(template: Template, args: Arguments | undefined, variables: Estimates[]): Estimates {
    const values = new Map(args?.parameters?.map((parameter) => [parameter.name, parameter]));
    return new Map(
      template.inputs?.parameters?.flatMap((input): [string, Estimate][] => {
        const argument = values.get(input.name);
        const value = argument ? argument.value : (input.value ?? (input.valueFrom ? undefined : input.default));
        const scope = argument ? [...variables, this.globals] : [this.globals];
        return value === undefined ? [] : [[`inputs.parameters.${input.name}`, estimateText(value, scope)]];
      }),
    );
  }

  /** Counts the descendants of the call's node. */
  countNodes(call: Call): number {
    const { template, inputs, depth } = call;
    const name = template.name || 'inline';
    for (const [variable, { length }] of inputs) {
      if (length <= getMaxTextLength(this.budget)) continue;
      this.error ??= `${variable} of template '${name}' reaches ${length} characters, over ${describeLimit(this.budget, 'text')}`;
    }
    const isOpaque = template.memoize || template.dag?.target || depth >= MAX_CALL_DEPTH - 1;
    if (isOpaque || this.error || this.visitedTaskCount > MAX_VISITED_TASKS) return 0;
    const counts = this.nodeCounts.getOrInsertComputed(template, () => new Map());
    const nodeCount = counts.getOrInsertComputed(JSON.stringify([depth, ...inputs]), () => this.countChildNodes(call));
    if (nodeCount > this.budget.nodes) {
      this.error ??= `template '${name}' creates at least ${nodeCount} nodes, over ${describeLimit(this.budget, 'nodes')}`;
    }
    return nodeCount;
  }

  private countChildNodes(call: Call): number {
    const { steps, dag } = call.template;
    const tasks: DAGTask[] = dag?.tasks ?? steps?.flat() ?? [];
    const canOmitTasks = tasks.some(({ depends = '' }) => CONDITIONAL_DEPENDS.test(depends));
    let nodeCount = steps?.length ?? 0;
    for (const task of tasks) {
      this.visitedTaskCount++;
      nodeCount++;
      if (canOmitTasks && (task.depends || task.dependencies?.length)) continue;
      const itemCount = countItems(task, [call.inputs, this.globals]);
      const callee = task.when || itemCount === 0 ? undefined : this.findCallee(call, task);
      const innerCount = callee ? this.countNodes(callee) : 0;
      nodeCount += itemCount === undefined ? innerCount : itemCount * (1 + innerCount);
    }
    return nodeCount;
  }

  private findCallee(caller: Call, task: DAGTask): Call | undefined {
    const { inline, templateRef } = task;
    const resource =
      templateRef && !inline ? this.target.findResource(getReferenceScope(templateRef)) : caller.resource;
    const name = templateRef?.template ?? task.template;
    const rawTemplate = inline ?? (resource && findTemplateByName(resource.spec, name));
    if (!resource || !rawTemplate) return undefined;
    const template = applyTemplateDefaults(rawTemplate, this.target.spec.templateDefaults);
    const inputs = this.estimateInputs(template, task.arguments, [caller.inputs]);
    return { resource, template, inputs, depth: caller.depth + 1 };
  }
}

export function checkBudget(target: ValidationTarget, budget: WorkflowBudget): void {
  const { spec, definingResource, fieldPath } = target;
  const template = findTemplateByName(definingResource.spec, spec.entrypoint);
  if (!template) return;
  const estimator = new SizeEstimator(target, budget);
  const inputs = estimator.estimateInputs(template, spec.arguments, []);
  estimator.countNodes({ resource: definingResource, template, inputs, depth: 0 });
  if (estimator.error) fieldPath.join('entrypoint').error(`workflow budget exceeded: ${estimator.error}`);
}
