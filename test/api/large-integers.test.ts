// Integers above 2^53, through every reader and writer of users' values.
import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { parseExactJson, stringifyExactJson } from '../../src/api/json/large-integers.ts';
import { parseYaml } from '../../src/api/yaml/parse.ts';
import { printObject } from '../../src/cli/terminal/output.ts';
import { readParameters } from '../../src/client/manifests/parameters.ts';
import { applyJqFilter } from '../../src/executor/templates/jq.ts';
import { evaluateWhen } from '../../src/expr/when.ts';
import { simulateWorkflow } from '../engine/support/simulator.ts';
import { buildTestWorkflow } from '../engine/support/templates.ts';
import { evaluateCode } from '../expr/evaluation.ts';
import { createCliHarness } from '../support/cli.ts';

const LARGE_INTEGER = '9007199254740993';

it('keeps every 64-bit integer through JSON, YAML and a plain JSON copy', async () => {
  const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 64n - 1n }), (integer) => {
    const text = `{"a":[${integer}],"b":${integer},"c":"${integer}"}`;
    for (const parsedValue of [parseExactJson(text), parseYaml(text)])
      expect(stringifyExactJson(JSON.parse(JSON.stringify(parsedValue)))).toBe(text);
  });
  await fc.assert(property, { seed: 1 });
});

it('leaves text that looks like a wrapped integer as text', () => {
  const value = { text: JSON.stringify(parseExactJson(LARGE_INTEGER)) };
  expect(stringifyExactJson(value)).toBe(JSON.stringify(value));
});

it('leaves a map with the same key and a small value as a map', () => {
  const labels = { 'tiphys.io/integer': '5' };
  expect(stringifyExactJson(labels)).toBe(JSON.stringify(labels));
});

it.each([
  ['0x20000000000001', LARGE_INTEGER],
  ['9_007_199_254_740_993', LARGE_INTEGER],
  [`{${LARGE_INTEGER}: a}`, `{"${LARGE_INTEGER}":"a"}`],
  [`[&a {b: ${LARGE_INTEGER}}, *a]`, `[{"b":${LARGE_INTEGER}},{"b":${LARGE_INTEGER}}]`],
])('reads the YAML %s', (text, expected) => {
  expect(stringifyExactJson(parseYaml(text))).toBe(expected);
});

it('reads a parameter file', async () => {
  const file = createCliHarness().writeFile('parameters.yaml', `id: ${LARGE_INTEGER}\nids: [-${LARGE_INTEGER}]`);
  expect(Object.fromEntries(await readParameters([], file))).toEqual({ id: LARGE_INTEGER, ids: `[-${LARGE_INTEGER}]` });
});

it.each([
  ['yaml', `id: ${LARGE_INTEGER}\n`],
  ['json', `{\n  "id": ${LARGE_INTEGER}\n}\n`],
])('prints %s', async (format, expected) => {
  using writeSpy = vi.spyOn(process.stdout, 'write').mockImplementation((_text, callback) => callback());
  await printObject(parseYaml(`id: ${LARGE_INTEGER}`), format);
  expect(writeSpy.mock.calls[0][0]).toBe(expected);
});

it('applies a jq filter', async () => {
  expect(await applyJqFilter(`{"a":{"id":${LARGE_INTEGER}}}`, '.a.id, .a')).toBe(
    `${LARGE_INTEGER}\n{"id":${LARGE_INTEGER}}`,
  );
});

describe('a workflow', () => {
  it.each([
    [`"{{item}}"`, `withItems: [${LARGE_INTEGER}]`, [LARGE_INTEGER]],
    [`"{{item.id}} {{=item.id}}"`, `withItems: [{id: ${LARGE_INTEGER}}]`, [`${LARGE_INTEGER} ${LARGE_INTEGER}`]],
    [`"{{item}} {{=item}}"`, `withParam: "[${LARGE_INTEGER}]"`, [`${LARGE_INTEGER} ${LARGE_INTEGER}`]],
    [`"{{=item.id}}"`, `withParam: '[{"id": ${LARGE_INTEGER}}]'`, [LARGE_INTEGER]],
    [
      `"{{item}}"`,
      `withSequence: {start: "${LARGE_INTEGER}", end: "9007199254740994"}`,
      [LARGE_INTEGER, '9007199254740994'],
    ],
    [`"{{item}}"`, `withSequence: {start: "${LARGE_INTEGER}", count: 1, format: "%x"}`, ['20000000000001']],
    [LARGE_INTEGER, 'withItems: [a]', [LARGE_INTEGER]],
  ])('passes %s with %s', async (value, loop, expected) => {
    const step = `{name: a, template: echo, arguments: {parameters: [{name: text, value: ${value}}]}, ${loop}}`;
    const { status } = await simulateWorkflow(buildTestWorkflow(`steps: [[${step}]]`));
    const pods = Object.values(status.nodes).filter(({ type }) => type === 'Pod');
    expect(pods.map(({ inputs }) => inputs.parameters[0].value)).toEqual(expected);
  });
});

it.each([
  [`fromJSON('{"id": ${LARGE_INTEGER}}').id`, LARGE_INTEGER],
  [`toJson(sprig.fromJson('[${LARGE_INTEGER}, 1.5]'))`, `[${LARGE_INTEGER},1.5]`],
  [`fromJSON('${LARGE_INTEGER}') == 9007199254740992`, 'false'],
  [`jsonpath('{"id": ${LARGE_INTEGER}}', '$.id')`, LARGE_INTEGER],
  [
    `jsonpath('[{"id": 9007199254740992}, {"id": ${LARGE_INTEGER}}]', '$[?(@.id == ${LARGE_INTEGER})].id')`,
    `[${LARGE_INTEGER}]`,
  ],
  [
    `jsonpath('[{"id": 9007199254740992}, {"id": ${LARGE_INTEGER}}]', '$[?(@.id < ${LARGE_INTEGER})].id')`,
    '[9007199254740992]',
  ],
])('evaluates %s', (code, expected) => {
  expect(evaluateCode(code)).toBe(expected);
});

it.each([
  `${LARGE_INTEGER} != 9007199254740992`,
  `${LARGE_INTEGER} > 9007199254740992`,
  `${LARGE_INTEGER} % 2 == 1`,
  `9007199254740991 + 2 == ${LARGE_INTEGER}`,
  `-${LARGE_INTEGER} < -9007199254740992`,
  `${LARGE_INTEGER} in (1, ${LARGE_INTEGER})`,
  `9007199254740992 == 2 ** 53`,
])('evaluates the condition %s to true', (condition) => {
  expect(evaluateWhen(condition)).toBe(true);
});
