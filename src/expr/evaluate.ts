import { parseExactJson } from '../api/json/large-integers.ts';
import { getOwnValue } from '../api/json/values.ts';
import { chargeSteps, copyText, runWithBudget } from './budget.ts';
import type { EvaluationContext, Variables, VariableValue } from './context.ts';
import { ExpressionError, UnresolvedVariableError, wrapErrors } from './errors.ts';
import { decodeUtf8, throwError, truncateText } from './go/bytes.ts';
import { formatValue } from './go/format.ts';
import { marshalJson, toShallowJson } from './go/json.ts';
import type { Value } from './go/values.ts';
import { Interpreter } from './language/interpreter.ts';
import { parseExpression } from './language/parser.ts';

const PARSE_STEPS = 100;
const PARSE_STEPS_PER_CHARACTER = 8;

/** Every function here throws ExpressionError, or UnresolvedVariableError where a missing variable is the cause. */
function runCode<Result>(
  code: string,
  context: EvaluationContext,
  convertResult: (value: Value, missingVariable?: string) => Result,
): Result {
  const interpreter = new Interpreter(context);
  try {
    return wrapErrors(
      (cause: string): string => `failed to evaluate expression "${truncateText(code.trim())}": ${cause}`,
      (): Result =>
        runWithBudget((): Result => {
          chargeSteps(PARSE_STEPS + code.length * PARSE_STEPS_PER_CHARACTER);
          return convertResult(interpreter.run(parseExpression(code)), interpreter.missingVariable);
        }),
    );
  } catch (error) {
    const { missingVariable } = interpreter;
    const isNilError = error instanceof ExpressionError && /<nil>|is nil$/.test(error.message);
    throw isNilError && missingVariable ? new UnresolvedVariableError(missingVariable) : error;
  }
}

/** For the `expression` of a hook, a retry strategy or a stop strategy, and for `successCondition`. */
export function evaluateCondition(code: string, context: EvaluationContext): boolean {
  return runCode(code, context, (value: Value): boolean =>
    typeof value === 'boolean' ? value : throwError(`unable to cast expression result '${formatValue(value)}' to bool`),
  );
}

function requireNonNil(value: Value): Value {
  return value ?? throwError('the result is nil');
}

/** For `valueFrom.expression` and `labelsFrom`: the result in Go's `%v` format. */
export function evaluateToText(code: string, context: EvaluationContext): string {
  return runCode(code, context, (value: Value): string => copyText(decodeUtf8(formatValue(requireNonNil(value)))));
}

/** For `fromExpression` and data templates. */
export function evaluateToJson(code: string, context: EvaluationContext): VariableValue {
  return runCode(code, context, (value: Value): VariableValue => parseExactJson(decodeUtf8(marshalJson(value))));
}

/** For `{{= }}`: a string is returned unchanged, and anything else as JSON. */
export function evaluateTag(code: string, context: EvaluationContext): string {
  return runCode(code, context, (value: Value, missingVariable: string | undefined): string => {
    // A missing output must not be treated as nil, and reach a pod as `<nil>` or an empty string.
    if (missingVariable && /^(?:steps|tasks)\./.test(missingVariable))
      throw new UnresolvedVariableError(missingVariable);
    const jsonValue = toShallowJson(requireNonNil(value));
    return copyText(decodeUtf8(typeof jsonValue === 'string' ? jsonValue : marshalJson(jsonValue)));
  });
}

/** For `valueFrom.jsonPath`. Resource templates use kubectl's notation, `{.a.b}`, so it is accepted here too. */
export function evaluateJsonPath(json: string, jsonPath: string, context: EvaluationContext): string {
  const path = jsonPath.replace(/^\{\$?(.*)\}$/, '$$$1');
  return evaluateTag('jsonpath(json, path)', { ...context, variables: createVariables({ json, path }) });
}

/** The keys of `record` are full dotted names. */
export function createVariables(record: Record<string, VariableValue>): Variables {
  return {
    get: (name: string): VariableValue | undefined => getOwnValue(record, name),
    listNames: (prefix: string): string[] =>
      Object.keys(record).filter((name: string): boolean => name.startsWith(prefix)),
  };
}
