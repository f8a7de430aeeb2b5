import type { WorkflowStep } from '../../api/index.ts';
import { addResults, checkCallee, checkCallValues, checkHooks, checkLoop } from './calls.ts';
import type { RuleScope } from './context.ts';
import { checkName, NODE_NAME } from './names.ts';

/** Adds the variables of every step to `scope.variables`, for the template's outputs. */
export function checkSteps(scope: RuleScope, groups: WorkflowStep[][]): void {
  const { variables } = scope;
  const stepNames = new Set<string>();
  for (const [groupIndex, group] of groups.entries()) {
    for (const [index, step] of group.entries()) {
      const stepScope = { ...scope, fieldPath: scope.fieldPath.join('steps', groupIndex, index) };
      const prefix = `steps.${step.name}`;
      checkName(stepScope.fieldPath.join('name'), step.name, NODE_NAME, stepNames);
      checkLoop(stepScope, step);
      checkHooks(stepScope, step.hooks);
      const callee = checkCallee(stepScope, step);
      // A step's hooks can read the step's results.
      variables.add(`${prefix}.status`);
      if (step.hooks || step.onExit) addResults(variables, prefix, step, callee);
      checkCallValues(stepScope, step);
      addResults(variables, prefix, step, callee);
    }
  }
}
