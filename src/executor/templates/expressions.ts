import { randomBytes } from 'node:crypto';
import type { EvaluationContext, VariableValue } from '../../expr/context.ts';
import { createVariables } from '../../expr/evaluate.ts';

export { evaluateCondition, evaluateJsonPath, evaluateTag, evaluateToJson } from '../../expr/evaluate.ts';

export function createContext(variables: Record<string, VariableValue>): EvaluationContext {
  return { variables: createVariables(variables), nowMs: Date.now(), getRandomBytes: randomBytes };
}
