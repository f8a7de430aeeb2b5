import { expect, test } from 'vitest';
import { ExpressionError } from '../../src/expr/errors.ts';
import { evaluateWhen } from '../../src/expr/when.ts';

// The expected values come from the Go libraries that Argo uses, at Argo's versions.
test.each([
  ['heads == heads && tails != heads', true],
  ['"a b" == [a b]', true],
  ["'5' == 5", false],
  ['1 + 2 * 3 - 4 / 2 == 5 && 7 % 4 == 3', true],
  ['2 ** 3 ** 2 == 64', true],
  ['(1 << 4 | 1) == 17 && ~0 == -1 && 0xff >> 4 == 15', true],
  ["'v' + 1000000 == 'v1e+06'", true],
  ["'10' < '9'", true],
  ["main =~ '^ma' && main !~ 'x'", true],
  ['b in (a, b) && !(c IN (a, b))', true],
  ['(1 > 2 ? a : b) == b && ((false ? a) ?? c) == c', true],
  ["'2023-05-01T02:00:00+02:00' == '2023-05-01'", true],
  ['false && 1 > a', false],
  ["a\\-b == 'a-b'", true],
])('%s is %s', (text, expected) => {
  expect(evaluateWhen(text)).toBe(expected);
});

test.each([
  [
    'a = b',
    `Invalid 'when' expression 'a = b': Invalid token: '=' (hint: try wrapping the affected expression in quotes ("))`,
  ],
  ['a == ', "Invalid 'when' expression 'a == ': Unexpected end of expression"],
  ['a b == c', "Invalid 'when' expression 'a b == c': Cannot transition token types from VARIABLE [a] to VARIABLE [b]"],
  ['(a == a', "Invalid 'when' expression '(a == a': Unbalanced parenthesis"],
  ["'a == a", "Invalid 'when' expression ''a == a': Unclosed string literal"],
  ['size(a) > 1', "Invalid 'when' expression 'size(a) > 1': Undefined function size"],
  [
    'app.name == a',
    "Invalid 'when' expression 'app.name == a': Unable to access unexported field 'name' in token 'app.name'",
  ],
  ['1.2.3 == a', "Invalid 'when' expression '1.2.3 == a': Unable to parse numeric value '1.2.3' to float64\n"],
  [
    'a-b == c',
    "Failed to evaluate 'when' expresion 'a-b == c': Value 'a' cannot be used with the modifier '-', it is not a number",
  ],
  [
    'a > 1',
    "Failed to evaluate 'when' expresion 'a > 1': Value 'a' cannot be used with the comparator '>', it is not a number",
  ],
  [
    '1 && true',
    "Failed to evaluate 'when' expresion '1 && true': Value '1' cannot be used with the logical operator '&&', it is not a bool",
  ],
  [
    'a in (a)',
    "Failed to evaluate 'when' expresion 'a in (a)': Value 'a' cannot be used with the comparator 'in', it is not a number",
  ],
  ['1 + 1', "Expected boolean evaluation for '1 + 1'. Got 2"],
])('rejects %s with the message of Argo', (text, message) => {
  expect(() => evaluateWhen(text)).toThrow(new ExpressionError(message));
});

test('an empty condition is true', () => {
  expect(evaluateWhen('')).toBe(true);
});

test('rejects text after a closing parenthesis', () => {
  expect(() => evaluateWhen('(a == a) (b == c)')).toThrow('Cannot transition token types');
});

test('evaluates a long condition, and rejects a deeply nested one', () => {
  expect(evaluateWhen(`${'a == b || '.repeat(20_000)}true`)).toBe(true);
  expect(() => evaluateWhen(`${'('.repeat(5000)}true${')'.repeat(5000)}`)).toThrow('nested more than 100 deep');
});
