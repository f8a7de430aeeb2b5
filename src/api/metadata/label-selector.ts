import { UserError } from '../errors.ts';
import type { LabelSelector } from '../index.ts';
import { isIntegerText } from '../json/integer.ts';
import { parseLargeInteger } from '../json/large-integers.ts';
import { getOwnValue } from '../json/values.ts';

type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  key: string;
  operator: string;
  values?: readonly string[];
}

const EXISTENCE_PATTERN = /^(!?)\s*([\w./-]+)$/;
const COMPARISON_PATTERN = /^([\w./-]+)\s*(!=|==?)\s*([\w.-]*)$/;
const INEQUALITY_PATTERN = /^([\w./-]+)\s*([<>])\s*(\d+)$/;
const MEMBERSHIP_PATTERN = /^([\w./-]+)\s+(in|notin)\s*\(([\w.,\s-]*)\)$/;
/** The text up to the next comma that is outside parentheses. */
const TERM_PATTERN = /(?:[^,(]|\([^)]*\)?)+/g;

function parseRequirement(term: string): Requirement {
  const [, negation, existingKey] = EXISTENCE_PATTERN.exec(term) ?? [];
  if (existingKey) return { key: existingKey, operator: negation ? 'DoesNotExist' : 'Exists' };
  const [, boundedKey, sign, bound = ''] = INEQUALITY_PATTERN.exec(term) ?? [];
  if (boundedKey) return { key: boundedKey, operator: sign === '>' ? 'GreaterThan' : 'LessThan', values: [bound] };
  const [, key, symbol, values = ''] = COMPARISON_PATTERN.exec(term) ?? MEMBERSHIP_PATTERN.exec(term) ?? [];
  if (!key) throw new UserError(`"${term}" is not a valid label selector`);
  const operator = symbol === '!=' || symbol === 'notin' ? 'NotIn' : 'In';
  return { key, operator, values: values.split(',').map((value) => value.trim()) };
}

export function parseRequirements(selector: string | LabelSelector): Requirement[] {
  if (typeof selector === 'string') {
    return (selector.trim().match(TERM_PATTERN) ?? []).map((term) => parseRequirement(term.trim()));
  }
  return [
    ...Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(selector.matchExpressions ?? []),
  ];
}

function parseOperand(text: string = ''): number | bigint {
  return parseLargeInteger(text) ?? Number(text);
}

export function matchesRequirement({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = getOwnValue(labels, key);
  switch (operator) {
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'GreaterThan':
      return isIntegerText(value ?? '') && parseOperand(value) > parseOperand(values[0]);
    case 'LessThan':
      return isIntegerText(value ?? '') && parseOperand(value) < parseOperand(values[0]);
    default:
      if (!operator) throw new UserError('a label selector expression needs an operator');
      throw new UserError(`"${operator}" is not a valid label selector operator`);
  }
}

/** `selector` is text (`a=b,!c,d in (e,f)`) or an object. An empty one matches everything. */
export function matchesSelector(selector: string | LabelSelector, labels: Labels = {}): boolean {
  // No short-circuiting: an invalid requirement must throw for any `labels`.
  return parseRequirements(selector).filter((requirement) => !matchesRequirement(requirement, labels)).length === 0;
}
