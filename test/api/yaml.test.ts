import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/api/errors.ts';
import { parseYaml } from '../../src/api/yaml/parse.ts';

describe('parseYaml', () => {
  it.each([
    ['yes', true],
    ['n', false],
    ['Off', false],
    ['yEs', 'yEs'],
    ['~', null],
    ['0644', 420],
    ['0o644', 420],
    ['-0x1F', -31],
    ['0b101', 5],
    ['089', 89],
    ['1_000', 1000],
    ['1e3', 1000],
    ['.5', 0.5],
    ['1:30', '1:30'],
    ['2026-01-01', '2026-01-01'],
    ['.', '.'],
    ['e3', 'e3'],
    ['1.2.3', '1.2.3'],
    ['"yes"', 'yes'],
    ['!!str 12', '12'],
    ['!!int "12"', 12],
    ['!!binary aMOpbGxv', 'héllo'],
    ['!Ref other', 'other'],
  ])('reads %s as go-yaml does', (text, value) => {
    expect(parseYaml(`key: ${text}`)).toEqual({ key: value });
  });

  it('reads quotes and lists that are indented less than the standard requires', () => {
    const text = 'container:\n  args: ["\n    echo one;\n    echo two\n  "]\n  flags: [\n  a,\n  ]\n';
    expect(parseYaml(text)).toEqual({ container: { args: [' echo one; echo two '], flags: ['a'] } });
  });

  it('merges anchors, and lets a key override them', () => {
    expect(parseYaml('a: &base {x: 1, z: 2}\nb:\n  <<: *base\n  z: 3')).toEqual({
      a: { x: 1, z: 2 },
      b: { x: 1, z: 3 },
    });
  });

  it('keeps __proto__ as data', () => {
    const value = parseYaml('__proto__: {polluted: 1}') as object;
    expect(Object.keys(value)).toEqual(['__proto__']);
    expect('polluted' in value).toBe(false);
  });

  it('reads one document, with or without markers', () => {
    expect(parseYaml('# note\n---\na: 1\n---\n')).toEqual({ a: 1 });
    expect(parseYaml('--- {a: 1}')).toEqual({ a: 1 });
    expect(parseYaml(' # nothing\n')).toBeNull();
    expect(() => parseYaml('a: 1\n---\nb: 2')).toThrow('one YAML document');
  });

  const exponentialAliases = Array.from(
    { length: 12 },
    (_, index) => `a${index + 1}: &a${index + 1} [${`*a${index},`.repeat(9)}]`,
  ).join('\n');
  it.each([
    ['a: [1', /line 2, column 1/],
    ['# one\n# two\n---\na: 1\n b: 2', /line 5, column 3/],
    ['a: {{tag}}', /must be put in quotes/],
    [`a0: &a0 x\n${exponentialAliases}`, /expands past the limit/],
    ['a: &loop [*loop]', /nesting exceeds/],
    ['['.repeat(100_000), /nesting exceeds/],
  ])('rejects invalid text (%#)', (text, message) => {
    expect(() => parseYaml(text)).toThrow(UserError);
    expect(() => parseYaml(text)).toThrow(message);
  });
});
