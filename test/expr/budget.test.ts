import { expect, test } from 'vitest';
import { renderTags } from '../../src/expr/render.ts';
import { createContext, evaluateCode } from './evaluation.ts';

test.each([
  ['let r = 1..3000; all(r, all(r, # > 0))', 'steps'],
  ["repeat('a', 1000000) matches '(.*){50}[bc]'", 'steps'],
  ["sprig.regexFindAll('a*b|a', repeat('a', 100000), -1)", 'steps'],
  ["'a' matches '(?:' + repeat('ab?', 5000) + '){1000}'", 'steps'],
  ['sprig.randBytes(1000000000)', 'steps'],
  ["sprig.toJson(reduce(1..60, [#acc, #acc], repeat('a', 1000))) ?? 'ignored'", 'steps'],
  ['1..9223372036854775807', 'memory'],
  ['sprig.until(1000000000)', 'memory'],
  ["sprig.indent(1000000000, 'a')", 'memory'],
  ["reduce(1..60, #acc + #acc, 'a')", 'memory'],
  ["replace(repeat('a', 100000), 'a', repeat('b', 100000))", 'memory'],
  ["let d = {}; string(sprig.set(d, 'self', d))", 'nested'],
  ["fromJSON(repeat('[', 9000) + repeat(']', 9000))", 'nested'],
])('%s exceeds the limit on %s', (code, limit) => {
  expect(() => evaluateCode(code)).toThrow(new RegExp(`": .*${limit}`));
});

test('rejects deep and long expressions before the stack overflows', () => {
  expect(evaluateCode(`${'('.repeat(400)}1${')'.repeat(400)}`)).toBe('1');
  for (const code of ['('.repeat(9000), `1${' + 1'.repeat(9000)}`, `a${'.b'.repeat(9000)}`]) {
    expect(() => evaluateCode(code)).toThrow('nested more than 500 deep');
  }
});

test('the tags of one text share a budget, and the next text has a new one', () => {
  const tag = "{{=len(sprig.repeat(10000000, 'a'))}}";
  expect(() => renderTags(tag.repeat(10), createContext())).toThrow('memory');
  expect(renderTags(tag, createContext())).toBe('10000000');
});

test('typical operations on large values stay within the budget', () => {
  const jobs = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id, name: `job-${id}` })));
  expect(evaluateCode("fromJSON(jobs) | filter(.name matches '^job-[0-9]{1,5}7$') | map(.id) | len()", { jobs })).toBe(
    '1999',
  );
  expect(evaluateCode("jsonpath(jobs, '$[?(@.id > 19998)].name')", { jobs })).toBe('["job-19999"]');
  expect(evaluateCode("jobs matches 'job-1999[0-9].*name'", { jobs })).toBe('true');
});
