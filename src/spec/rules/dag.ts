import type { DAGTask, DAGTemplate } from '../../api/index.ts';
import { DEPENDS_RESULTS, isDependsResult, parseDepends } from '../../expr/depends.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';
import { hasPlaceholder } from '../substitute.ts';
import { addResults, checkCallee, checkCallValues, checkHooks, checkLoop, isLoop } from './calls.ts';
import type { RuleScope } from './context.ts';
import { describeCycle, findCycles, findInvalidAncestries, sortTopologically } from './graph.ts';
import { checkNames, NODE_NAME } from './names.ts';
import { VariableScope } from './variable-scope.ts';
import { checkTags, type VariableUse } from './variables.ts';

type Tasks = ReadonlyMap<string, DAGTask>;

/** A task's use of another task's variable, which is valid only if that task is its ancestor. */
interface AncestorUse {
  node: string;
  ancestor: string;
  use: VariableUse;
  fieldPath: FieldPath;
}

function checkTaskExists(fieldPath: FieldPath, tasks: Tasks, name: string, role: string): boolean {
  if (tasks.has(name) || hasPlaceholder(name)) return tasks.has(name);
  fieldPath.error(`${role} '${name}' is not defined`, { excerpt: name, lookup: [name, tasks.keys()] });
  return false;
}

/** Argo checks the names in `depends` at submission, and its grammar only at run time. */
function checkDepends(fieldPath: FieldPath, depends: string, tasks: Tasks): string[] {
  if (hasPlaceholder(depends)) return [];
  const dependencies: string[] = [];
  let hasValidResults = true;
  for (const [, name = '', result] of depends.matchAll(/([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.(\w+))?/g)) {
    if (checkTaskExists(fieldPath, tasks, name, 'dependency')) dependencies.push(name);
    const task = tasks.get(name);
    if (result && !isDependsResult(result)) {
      hasValidResults = false;
      const message = `task result '${result}' for task '${name}' is invalid`;
      fieldPath.error(message, { excerpt: `${name}.${result}`, lookup: [result, DEPENDS_RESULTS] });
    } else if ((result === 'AnySucceeded' || result === 'AllFailed') && task && !isLoop(task)) {
      fieldPath.error(`${name}.${result} is a condition on a loop's items, but '${name}' does not contain any items`);
    }
  }
  const parseError = hasValidResults && getParseError(() => parseDepends(depends));
  if (parseError) fieldPath.warn(parseError);
  return dependencies;
}

function checkDependencies(fieldPath: FieldPath, task: DAGTask, tasks: Tasks, usesDepends: boolean): string[] {
  const dependencies = task.dependencies ?? [];
  if ((usesDepends || dependencies.length > 0) && /^\d/.test(task.name)) {
    fieldPath.join('name').error("name cannot begin with a digit when using either 'depends' or 'dependencies'");
  }
  if (usesDepends && dependencies.length > 0) {
    fieldPath.join('dependencies').error("cannot use both 'depends' and 'dependencies' in the same DAG template");
  }
  if (usesDepends && task.continueOn) {
    const hint = "depend on 'task.Failed' or 'task.Errored'";
    fieldPath.join('continueOn').error(`cannot use 'continueOn' when using 'depends'; ${hint}`);
  }
  if (task.depends) return checkDepends(fieldPath.join('depends'), task.depends, tasks);
  const listPath = fieldPath.join('dependencies');
  return dependencies.filter((name, index) => checkTaskExists(listPath.join(index), tasks, name, 'dependency'));
}

/** Argo rejects only an argument that starts with the tag, or a status. Other uses are races at run time. */
function reportMissingDependency({ ancestor, use, fieldPath }: AncestorUse, tasks: Tasks): void {
  const [parentField, , , field] = use.path;
  const isArgument = parentField === 'arguments' && (field === 'value' || field === 'from');
  const isError =
    (isArgument && use.isLeading && use.source.startsWith('{{tasks.')) ||
    (use.name === `tasks.${ancestor}.status` && !tasks.get(ancestor)?.hooks);
  const message = `missing dependency '${ancestor}' for ${use.source}`;
  if (isError) fieldPath.join(...use.path).error(message, { excerpt: use.source });
  else fieldPath.join(...use.path).warn(message, { excerpt: use.source });
}

/** Adds the variables of every task to `scope.variables`, for the template's outputs. */
export function checkDag(scope: RuleScope, dag: DAGTemplate): void {
  const fieldPath = scope.fieldPath.join('dag');
  if (dag.tasks.length === 0) fieldPath.error('a DAG must have at least one task');
  checkNames(fieldPath.join('tasks'), dag.tasks, NODE_NAME);
  const tasks: Tasks = new Map(dag.tasks.map((task) => [task.name, task]));
  const usesDepends = dag.tasks.some((task) => task.depends);
  const graph = new Map<string, string[]>();
  const dependencyPaths = new Map<string, FieldPath>();
  for (const [index, task] of dag.tasks.entries()) {
    const taskScope = { ...scope, fieldPath: fieldPath.join('tasks', index) };
    dependencyPaths.set(task.name, taskScope.fieldPath.join(task.depends ? 'depends' : 'dependencies'));
    graph.set(task.name, checkDependencies(taskScope.fieldPath, task, tasks, usesDepends));
    checkHooks({ ...taskScope, fieldPath: taskScope.fieldPath.relaxRule('structure') }, task.hooks);
    addResults(scope.variables, `tasks.${task.name}`, task, checkCallee(taskScope, task));
  }
  const order = sortTopologically(graph);
  for (const cycle of findCycles(graph, order)) dependencyPaths.get(cycle[0] ?? '')?.error(describeCycle(cycle));

  checkTags({ ...scope, fieldPath: fieldPath.join('target') }, dag.target);
  for (const name of dag.target?.match(/\S+/g) ?? []) {
    if (!dag.target?.includes('{{')) checkTaskExists(fieldPath.join('target'), tasks, name, 'target');
  }

  const ancestorUses: AncestorUse[] = [];
  for (const [index, task] of dag.tasks.entries()) {
    const taskPath = fieldPath.join('tasks', index);
    const taskScope = { ...scope, fieldPath: taskPath, variables: new VariableScope(scope.variables) };
    checkLoop(taskScope, task);
    for (const use of checkCallValues(taskScope, task)) {
      const [root, ancestor = ''] = use.name.split('.', 2);
      const isSelfInHook = ancestor === task.name && use.path[0] === 'hooks';
      if (root !== 'tasks' || use.name === 'tasks.name' || isSelfInHook || !tasks.has(ancestor)) continue;
      ancestorUses.push({ node: task.name, ancestor, use, fieldPath: taskPath });
    }
  }
  for (const use of findInvalidAncestries(graph, order, ancestorUses)) reportMissingDependency(use, tasks);
}
