import { getRecordedSteps, recordSteps, runWithBudget } from './budget.ts';
import { ExpressionError, wrapErrors } from './errors.ts';
import { decodeUtf8, truncateText } from './go/bytes.ts';
import { formatValue } from './go/format.ts';
import type { Value } from './go/values.ts';
import { interpretCondition } from './govaluate/interpreter.ts';
import { tokenizeCondition } from './govaluate/lexer.ts';
import { type Condition, parseCondition } from './govaluate/parser.ts';
import { memoizeByText } from './memoize.ts';

const QUOTING_HINT = ' (hint: try wrapping the affected expression in quotes ("))';

/** A `when` depends on neither variables nor the time, so its result can be cached. */
const evaluateCached = memoizeByText((text: string): { isTrue: boolean; steps: number } => {
  const initialStepCount = getRecordedSteps();
  recordSteps(text.length);
  const isTrue = runWithBudget((): boolean => evaluateUncached(text));
  return { isTrue, steps: getRecordedSteps() - initialStepCount };
});

function evaluateUncached(text: string): boolean {
  const excerpt = truncateText(text);
  const condition = wrapErrors(
    (cause: string): string =>
      `Invalid 'when' expression '${excerpt}': ${truncateText(cause)}${cause.startsWith('Invalid token') ? QUOTING_HINT : ''}`,
    (): Condition => parseCondition(tokenizeCondition(text)),
  );
  // The misspelling is Argo's, and users search for it.
  const result = wrapErrors(
    (cause: string): string => `Failed to evaluate 'when' expresion '${excerpt}': ${cause}`,
    (): Value => interpretCondition(condition),
  );
  if (typeof result === 'boolean') return result;
  const resultText = truncateText(decodeUtf8(formatValue(result)));
  throw new ExpressionError(`Expected boolean evaluation for '${excerpt}'. Got ${resultText}`);
}

/** Evaluates a `when` whose tags are already rendered. An empty one is true. Throws ExpressionError. */
export function evaluateWhen(text: string): boolean {
  if (text === '') return true;
  const { isTrue, steps } = evaluateCached(text);
  recordSteps(steps);
  return isTrue;
}
