import { expect, test } from 'vitest';
import { evaluateDepends, listDependsTasks, parseDepends } from '../../src/expr/depends.ts';

function evaluateText(text: string, taskResults: string[]) {
  return evaluateDepends(parseDepends(text), (task, result) =>
    taskResults.includes(result ? `${task}.${result}` : task),
  );
}

test('`!` binds tighter than `&&`, and `&&` than `||`', () => {
  expect(evaluateText('a || b && c', ['a'])).toBe(true);
  expect(evaluateText('(a || b) && c', ['a'])).toBe(false);
  expect(evaluateText('!a.Failed && b', ['a.Failed'])).toBe(false);
  expect(evaluateText('!(1st-step.AllFailed && b)', ['1st-step.AllFailed'])).toBe(true);
});

test('each task is listed once', () => {
  expect(listDependsTasks(parseDepends('b.Failed || !(a && b)'))).toEqual(['b', 'a']);
});

test('thousands of terms do not overflow the stack', () => {
  const tree = parseDepends(Array.from({ length: 50_000 }, (_, index) => `t${index}`).join(' && '));
  expect(listDependsTasks(tree)).toHaveLength(50_000);
  expect(evaluateDepends(tree, () => true)).toBe(true);
});

test.each([
  ['a.Done', "task result 'Done' for task 'a' is invalid"],
  ['a & b', "unexpected '&'"],
  ['a b', "unexpected 'b'"],
  ['(a ||', 'unexpected end'],
  ['!'.repeat(501), 'nested more than 500 deep'],
])('reports syntax error %#', (text, message) => {
  expect(() => parseDepends(text)).toThrow(message);
});
