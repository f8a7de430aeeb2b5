import { describe, expect, it } from 'vitest';
import { measureBudgetFraction } from '../../src/expr/budget.ts';
import { EXPECT_ERROR, evaluateCode, testExpressions } from './evaluation.ts';

const document = JSON.stringify({
  shop: 'north',
  'a b': 1,
  limit: 10,
  items: [{ id: 'a', size: 1, sold: true, tags: ['x', 'y'] }, { id: 'b', size: 5, sold: false, tags: [] }, { id: 'c' }],
});

function queryPath(path: string) {
  return evaluateCode('jsonpath(document, path)', { document, path });
}

// The expected values come from the Go libraries that Argo uses, at Argo's versions.
describe('selectors', () => {
  testExpressions(
    [
      ['$.shop', 'north'],
      ["$['a b']", '1'],
      ['$.items[-1].id', 'c'],
      ['$.items[*].size', '[1,5]'],
      ['$.items[0,2,9].id', '["a","c"]'],
      ["$.items[0]['id','size']", '["a",1]'],
      ['$.items[1:].id', '["b","c"]'],
      ['$.items[::-2].id', '["c","a"]'],
      ['$.items[1:][0].id', 'b'],
      ['$.items[(@.length-2)].id', 'b'],
      ['$.items.length', '3'],
      ['$..tags', '["x","y"]'],
      ['$..id', '["a","b","c"]'],
      ["$.items[?(@.size > 1 && @.id != 'c')].id", '["b"]'],
      ['$.items[?(@.size * 2 == $.limit)].id', '["b"]'],
      ["$.items[?(@.id =~ '[bc]')].id", '["b","c"]'],
      ['$.items[?(@.size in [1,5])].id', '["a","b"]'],
      ['$.items[?(@.tags)].id', '["a"]'],
      ['$.items[?(!@.sold)].id', '["b"]'],
      ["$.items[?(@.size == 5 || @.id == 'c')].id", '["b"]'],
      ['$.missing', EXPECT_ERROR],
      ['$.items[7]', EXPECT_ERROR],
      ['shop', EXPECT_ERROR],
      ['$.items[', EXPECT_ERROR],
    ],
    queryPath,
  );
});

describe('filters that the Go library evaluates incorrectly', () => {
  testExpressions(
    [
      ["$.items[?('x' in @.tags)].id", '["a"]'],
      ["$.items[?(@.id in ['a','c'])].id", '["a","c"]'],
      ['$.items[?(@.size - 3 - 1 == 1)].id', '["b"]'],
      ['$.items[?((@.size == 1) || (@.size == 5))].id', '["a","b"]'],
    ],
    queryPath,
  );
});

describe('a document that is queried again', () => {
  it('is not affected by the mutations of an earlier expression', () => {
    const mutatedId = evaluateCode("sprig.set(jsonpath(document, '$.items')[0], 'id', 'changed').id", { document });
    expect([mutatedId, queryPath('$.items[0].id')]).toEqual(['changed', 'a']);
  });

  it('costs as much as the first time', () => {
    const measureCost = () =>
      measureBudgetFraction(() => evaluateCode("jsonpath(other, '$[1].a')", { other: '[{"a":"é"},{"a":2}]' }));
    const firstCost = measureCost();
    expect(firstCost).toBeGreaterThan(0);
    expect(measureCost()).toBe(firstCost);
  });
});
