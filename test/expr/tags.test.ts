import { describe, expect, test } from 'vitest';
import { UnresolvedVariableError } from '../../src/expr/errors.ts';
import { renderTags } from '../../src/expr/render.ts';
import { isArgoVariable, parseTags } from '../../src/expr/tags.ts';
import { createContext, EXPECT_ERROR, testExpressions } from './evaluation.ts';

const context = createContext({
  'inputs.parameters.city': 'Oslo',
  'inputs.parameters.which': 'city',
  'inputs.parameters.quoted': 'a "b" \\ $& \n',
  'steps.evil.outputs.result': '{{inputs.parameters.city}} {{=1 + 1}}',
  'steps.name.outputs.result': 'inputs.parameters.city',
  'steps.skipped.outputs.result': null,
  item: { b: 1, a: '<' },
  status: 'Failed',
});

function renderText(text: string) {
  return renderTags(text, context);
}

test('text is split into segments that keep their source', () => {
  expect(parseTags('a {{ item }}{{=1}} {{inputs.{{item}}}}')).toEqual([
    { kind: 'text', text: 'a ' },
    { kind: 'variable', name: 'item', source: '{{ item }}' },
    { kind: 'expression', code: '1', source: '{{=1}}' },
    { kind: 'text', text: ' ' },
    {
      kind: 'variable',
      name: 'inputs.{{item}}',
      source: '{{inputs.{{item}}}}',
      inner: [
        { kind: 'text', text: 'inputs.' },
        { kind: 'variable', name: 'item', source: '{{item}}' },
      ],
    },
  ]);
});

test("distinguishes Argo's variables from those of other template languages", () => {
  expect(['steps.a.id', 'item', 'retries', 'node.name', 'lastRetry.status'].filter(isArgoVariable)).toHaveLength(5);
  expect(['user.name', '$.inputs.x', 'node.address', 'items', 'workflow'].filter(isArgoVariable)).toEqual([]);
});

describe('substitution', () => {
  testExpressions(
    [
      ['{{ inputs.parameters.city }}/{{=upper(inputs.parameters.city)}}', 'Oslo/OSLO'],
      ['{{inputs.parameters.quoted}}', 'a "b" \\ $& \n'],
      ['{{item}} {{status}}', '{"a":"\\u003c","b":1} Failed'],
      ['{{inputs.parameters.{{inputs.parameters.which}}}}', 'Oslo'],
      ["{{inputs.parameters.{{='ci' + 'ty'}}}}", 'Oslo'],
      ["{{=len('{{')}}", '2'],
      ["{{=inputs.parameters['{{inputs.parameters.which}}']}}", 'Oslo'],
      ['{{=1 +}}', EXPECT_ERROR],
      ['{{=1', EXPECT_ERROR],
      ['{{inputs.parameters.city', EXPECT_ERROR],
    ],
    renderText,
  );
});

describe('substituted values are not scanned for tags', () => {
  testExpressions(
    [
      ['{{steps.evil.outputs.result}}', '{{inputs.parameters.city}} {{=1 + 1}}'],
      ['{{=steps.evil.outputs.result}}', '{{inputs.parameters.city}} {{=1 + 1}}'],
      ["{{='{{steps.evil.outputs.result}}'}}", EXPECT_ERROR],
      ['{{ {{steps.name.outputs.result}} }}', '{{ inputs.parameters.city }}'],
    ],
    renderText,
  );
});

test.each(['{{ user.name }}', '{{}}', '{{retries}}', '{{ open', '}} {{{inputs.parameters.city}}}', '{{\titem}}'])(
  'leaves %j unchanged',
  (text) => {
    expect(renderText(text)).toBe(text);
  },
);

test.each([
  ['{{inputs.parameters.town}}', 'inputs.parameters.town'],
  ['{{steps.skipped.outputs.result}}', 'steps.skipped.outputs.result'],
  ['{{=inputs.parameters.town}}', 'inputs.parameters.town'],
  ["{{=string(tasks['a-b'].outputs.result)}}", 'tasks.a-b.outputs.result'],
])('%s names the missing variable', (text, variable) => {
  expect(() => renderText(text)).toThrow(new UnresolvedVariableError(variable));
});

test('reports an invalid expression with its cause', () => {
  expect(() => renderText('{{= 1 + ) }}')).toThrow('failed to evaluate expression "1 + )": unexpected token ")" (1:6)');
});
