/** A user error in a tag, an expression or a condition. Its message is for the workflow's author. */
export class ExpressionError extends Error {
  override readonly name = 'ExpressionError';
}

/** Runs `runTask`, and adds context to the message of an ExpressionError. The error keeps its class. */
export function wrapErrors<Result>(formatMessage: (cause: string) => string, runTask: () => Result): Result {
  try {
    return runTask();
  } catch (error) {
    if (error instanceof ExpressionError && !(error instanceof UnresolvedVariableError))
      error.message = formatMessage(error.message);
    throw error;
  }
}

export class UnresolvedVariableError extends ExpressionError {
  readonly variable: string;

  constructor(variable: string) {
    super(`failed to resolve {{${variable}}}`);
    this.variable = variable;
  }
}
