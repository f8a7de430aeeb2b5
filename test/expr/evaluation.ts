import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import type { EvaluationContext, VariableValue } from '../../src/expr/context.ts';
import { ExpressionError } from '../../src/expr/errors.ts';
import { createVariables, evaluateTag } from '../../src/expr/evaluate.ts';

export const NOW_MS = Date.UTC(2025, 5, 15, 12, 30);
export const EXPECT_ERROR = null;

/** Contexts with the same `seed` generate the same bytes. */
export function createContext(variables: Record<string, VariableValue> = {}, seed = 'seed'): EvaluationContext {
  let callCount = 0;
  return {
    variables: createVariables(variables),
    nowMs: NOW_MS,
    getRandomBytes: (outputLength) =>
      new Uint8Array(createHash('shake256', { outputLength }).update(`${seed} ${callCount++}`).digest()),
  };
}

export function evaluateCode(code: string, variables: Record<string, VariableValue> = {}): string {
  return evaluateTag(code, createContext(variables));
}

export function testExpressions(
  rows: [code: string, expected: string | typeof EXPECT_ERROR][],
  evaluateRow: (code: string) => string = evaluateCode,
) {
  test.each(rows)('%s', (code, expected) => {
    if (expected === EXPECT_ERROR) expect(() => evaluateRow(code)).toThrow(ExpressionError);
    else expect(evaluateRow(code)).toBe(expected);
  });
}
