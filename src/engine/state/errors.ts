import { ExpressionError } from '../../expr/errors.ts';

/** A spec error that is detected only at run time. The node that throws it completes with Error. */
export class WorkflowError extends Error {
  override readonly name = 'WorkflowError';
}

/** Any other error is an internal error. */
export function isWorkflowSpecError(error: unknown): error is WorkflowError | ExpressionError {
  return error instanceof WorkflowError || error instanceof ExpressionError;
}

/** Returns undefined if `computeValue` throws an `ExpressionError`. */
export function tryEvaluate<Result>(computeValue: () => Result): Result | undefined {
  try {
    return computeValue();
  } catch (error) {
    if (error instanceof ExpressionError) return undefined;
    throw error;
  }
}
