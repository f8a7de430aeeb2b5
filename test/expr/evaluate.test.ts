import { describe, expect, test } from 'vitest';
import { ExpressionError } from '../../src/expr/errors.ts';
import { evaluateCondition, evaluateTag, evaluateToJson, evaluateToText } from '../../src/expr/evaluate.ts';
import { listReferencedVariables } from '../../src/expr/references.ts';
import { createContext, EXPECT_ERROR, evaluateCode, testExpressions } from './evaluation.ts';

const variables = {
  'workflow.parameters': '[{"name":"size"}]',
  'workflow.parameters.size': '3',
  'workflow.labels.app.example.com/name': 'shop',
  'steps.a-b.outputs.parameters': '[]',
  'steps.skipped.outputs.result': null,
  'inputs.artifacts.code': { name: 'code', s3: { key: 'k' } },
  'inputs.artifacts.code.path': '/src',
  'response.statusCode': 201,
  item: { count: 2, tags: ['a'] },
  retries: '1',
};
const context = createContext(variables);

describe('variables', () => {
  testExpressions(
    [
      ['workflow.parameters', '{"size":"3"}'],
      ["steps['a-b'].outputs.parameters", '[]'],
      ["workflow.labels['app.example.com/name']", 'shop'],
      ["workflow.labels.app.example['com/name']", 'shop'],
      ["steps.skipped.outputs.result ?? 'none'", 'none'],
      ["steps.absent.outputs.result ?? 'none'", 'none'],
      ['steps.absent?.status == nil', 'true'],
      ['steps.skipped.outputs.result', EXPECT_ERROR],
      ['item.count + item.tags', '2["a"]'],
      ['retries == 1', EXPECT_ERROR],
      ['let tasks = 2; tasks', '2'],
      ['let steps = 2; steps', EXPECT_ERROR],
      ["$env.retries + string('workflow' in $env)", '1true'],
    ],
    (code) => evaluateCode(code, variables),
  );

  test('requests only the names that the expression reads', () => {
    const listedPrefixes: string[] = [];
    const lazyVariables = {
      get: (name: string) => (name === 'tasks.a.status' ? 'Failed' : undefined),
      *listNames(prefix: string) {
        for (let index = 0; prefix === 'tasks.' || prefix === 'tasks.a.'; index++) {
          listedPrefixes.push(prefix);
          yield `${prefix}${index}`;
        }
      },
    };
    expect(evaluateTag('tasks.a.status', { ...context, variables: lazyVariables })).toBe('Failed');
    expect(listedPrefixes).toEqual(['tasks.a.']);
  });

  test('a mutation by one expression is not visible to the next', () => {
    expect(evaluateTag("sprig.set(workflow.parameters, 'size', 9); workflow.parameters.size", context)).toBe('9');
    expect(evaluateTag("sprig.unset(sprig, 'upper'); 1", context)).toBe('1');
    expect(evaluateTag("workflow.parameters.size + sprig.upper('a')", context)).toBe('3A');
  });
});

test('a condition must be a boolean', () => {
  expect(evaluateCondition('response.statusCode % 100 == 1', context)).toBe(true);
  expect(() => evaluateCondition('retries', context)).toThrow("unable to cast expression result '1' to bool");
});

test('text is formatted as Go prints values, and is never nil', () => {
  expect(evaluateToText('[1e6, {a: true}]', context)).toBe('[1e+06 map[a:true]]');
  expect(() => evaluateToText('steps.skipped.outputs.result', context)).toThrow(ExpressionError);
});

test('an artifact evaluates to an equal object', () => {
  expect(evaluateToJson('true ? inputs.artifacts.code : nil', context)).toEqual(variables['inputs.artifacts.code']);
});

test('reads the time from the context', () => {
  expect(evaluateCode("[now(), sprig.now(), sprig.date('15:04', 'not a time'), sprig.ago(date('2025-06-15'))]")).toBe(
    '["2025-06-15T12:30:00Z","2025-06-15T12:30:00Z","12:30","12h30m0s"]',
  );
});

test('references are the longest constant paths, without locals and functions', () => {
  const code =
    "let n = steps['a-b'].outputs?.result; sprig.trim(n) + inputs.parameters[item.key] + map([], .x + retries)";
  expect(listReferencedVariables(code)).toEqual([
    'steps.a-b.outputs.result',
    'inputs.parameters',
    'item.key',
    'retries',
  ]);
  expect(() => listReferencedVariables('1 +')).toThrow('unexpected end of expression');
});
