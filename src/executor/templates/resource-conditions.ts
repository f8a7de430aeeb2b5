// A resource template's conditions: label selectors whose keys are paths into the object.

import { getErrorMessage } from '../../api/errors.ts';
import type { ResourceTemplate } from '../../api/index.ts';
import { stringifyExactJson } from '../../api/json/large-integers.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { matchesRequirement, parseRequirements, type Requirement } from '../../api/metadata/label-selector.ts';

const OPERATOR_SYMBOLS: Record<string, string> = { In: ' in ', NotIn: ' notin ', GreaterThan: '>', LessThan: '<' };

/** Returns true if `object` meets `successCondition`. @throws if it meets `failureCondition`. */
export type ConditionCheck = (object: unknown) => boolean;

function parseCondition(kind: string, condition: string): Requirement[] {
  try {
    return parseRequirements(condition);
  } catch (error) {
    throw new Error(`${kind} condition '${condition}' failed to parse: ${getErrorMessage(error)}`);
  }
}

function getFieldText(object: unknown, path: string): string | undefined {
  let value = object;
  for (const segment of path.split('.')) {
    if (typeof value !== 'object' || value === null || (Array.isArray(value) && segment === 'length')) return undefined;
    value = getOwnValue(value as Record<string, unknown>, segment);
  }
  if (value === null) return '';
  return typeof value === 'string' ? value : stringifyExactJson(value);
}

function isRequirementMet(requirement: Requirement, object: unknown): boolean {
  const text = getFieldText(object, requirement.key);
  return matchesRequirement(requirement, text === undefined ? {} : { [requirement.key]: text });
}

function formatRequirement({ key, operator, values = [] }: Requirement): string {
  if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
  if (values.length > 1) return `${key}${OPERATOR_SYMBOLS[operator]}(${values.join(',')})`;
  return `${key}${{ In: '==', NotIn: '!=' }[operator] ?? OPERATOR_SYMBOLS[operator]}${values[0]}`;
}

/** Any one term of `failureCondition` fails the step. Success requires every term of `successCondition`. */
export function createConditionCheck({ successCondition, failureCondition }: ResourceTemplate): ConditionCheck {
  const successTerms = parseCondition('success', successCondition ?? '');
  const failureTerms = parseCondition('fail', failureCondition ?? '');
  return (object: unknown): boolean => {
    const failure = failureTerms.find((requirement) => isRequirementMet(requirement, object));
    if (failure) throw new Error(`failure condition '${formatRequirement(failure)}' evaluated true`);
    return successTerms.every((requirement) => isRequirementMet(requirement, object));
  };
}
