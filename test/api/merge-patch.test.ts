import { expect, it } from 'vitest';
import { applyMergePatch } from '../../src/api/json/merge-patch.ts';

it.each([
  [{ a: 1, b: { c: 2, d: 3 } }, { b: { c: null, e: 4 } }, { a: 1, b: { d: 3, e: 4 } }],
  [{ a: [1, 2] }, { a: [null] }, { a: [null] }],
  [{ a: 1 }, { a: { b: null, c: {} } }, { a: { c: {} } }],
  [{ a: 1 }, [1], [1]],
])('patches %j with %j', (target, patch, expected) => {
  const originalTarget = structuredClone(target);
  expect(applyMergePatch(target, patch)).toEqual(expected);
  expect(target).toEqual(originalTarget);
});

it('keeps __proto__ as data', () => {
  const text = '{"__proto__":{"polluted":1}}';
  const result = applyMergePatch({}, JSON.parse(text));
  expect(JSON.stringify(result)).toBe(text);
  expect('polluted' in result).toBe(false);
});
