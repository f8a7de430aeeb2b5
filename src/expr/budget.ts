import { ExpressionError } from './errors.ts';

/** A step is about the work of one operator. */
export const MAX_STEPS = 10_000_000;
const MAX_MEMORY_BYTES = 64 * 1024 * 1024;
/** Copying this many bytes takes about as long as one step. */
export const BYTES_PER_STEP = 16;
const ELEMENT_BYTES = 32;
export const MAX_DEPTH = 500;

// Evaluation is synchronous and resets these when it ends, so workflows do not affect each other.
let remainingSteps = Infinity;
let remainingBytes = Infinity;
const chargedResults = new Map<string, unknown>();
let recordedSteps = 0;

/** A counter of all completed evaluations and other recorded work. Only differences between values are meaningful. */
export function getRecordedSteps(): number {
  return recordedSteps;
}

/** Counts work towards the workflow's budget, but not towards the limit of one evaluation. It never throws. */
export function recordSteps(stepCount: number): void {
  recordedSteps += Math.ceil(stepCount);
}

/** Nested calls share the outermost budget. */
export function runWithBudget<Result>(runTask: () => Result): Result {
  if (remainingSteps !== Infinity) return runTask();
  remainingSteps = MAX_STEPS;
  remainingBytes = MAX_MEMORY_BYTES;
  try {
    return runTask();
  } finally {
    const usedBytes = MAX_MEMORY_BYTES - Math.max(remainingBytes, 0);
    recordSteps(MAX_STEPS - Math.max(remainingSteps, 0) + usedBytes / BYTES_PER_STEP);
    resetBudget();
  }
}

/** A script that Temporal's sandbox terminates runs no `finally`, so the engine also calls this before each step. */
export function resetBudget(): void {
  remainingSteps = Infinity;
  remainingBytes = Infinity;
  if (chargedResults.size > 0) chargedResults.clear();
}

/** Returns the fraction of MAX_STEPS that `runTask` uses. */
export function measureBudgetFraction(runTask: () => void): number {
  return runWithBudget(() => {
    runTask();
    return 1 - remainingSteps / MAX_STEPS;
  });
}

/** For work whose result is cached: charging for it would make the outcome depend on the cache. */
export function runWithoutBudget<Result>(runTask: () => Result): Result {
  const [steps, bytes, savedRecordedSteps] = [remainingSteps, remainingBytes, recordedSteps];
  [remainingSteps, remainingBytes] = [Infinity, Infinity];
  try {
    const result = runTask();
    // A failure is never cached, so its work stays recorded.
    recordedSteps = savedRecordedSteps;
    return result;
  } finally {
    [remainingSteps, remainingBytes] = [steps, bytes];
  }
}

/** Propagates through the functions that ignore their other errors. */
export class BudgetError extends ExpressionError {}

/** Charges must not depend on what is cached, or a replay could diverge. */
export function chargeSteps(stepCount: number): void {
  remainingSteps -= stepCount;
  if (remainingSteps < 0) throw new BudgetError(`the budget of ${MAX_STEPS} steps is exceeded`);
}

/** For expensive work that a loop may repeat, such as compiling a pattern: it runs and is charged once per budget. */
export function memoizePerBudget<Result>(
  name: string,
  computeResult: (text: string) => Result,
  estimateSteps: (text: string) => number,
): (text: string) => Result {
  return (text: string): Result => {
    if (remainingSteps === Infinity) return computeResult(text);
    return chargedResults.getOrInsertComputed(`${name} ${text}`, (): Result => {
      chargeSteps(estimateSteps(text));
      return computeResult(text);
    }) as Result;
  };
}

/** Caches the last result of `computeResult`. A cache hit is charged as much as the original call. */
export function memoizeLastResult<Result>(computeResult: (text: string) => Result): (text: string) => Result {
  let cacheEntry: { text: string; result: Result; steps: number; bytes: number } | undefined;
  return (text: string): Result => {
    if (remainingSteps === Infinity) return computeResult(text);
    // A result that exceeds the remaining budget is recomputed, so that it fails where it would without the cache.
    if (cacheEntry?.text === text && cacheEntry.steps <= remainingSteps && cacheEntry.bytes <= remainingBytes) {
      remainingSteps -= cacheEntry.steps;
      remainingBytes -= cacheEntry.bytes;
    } else {
      const [steps, bytes] = [remainingSteps, remainingBytes];
      cacheEntry = { text, result: computeResult(text), steps: steps - remainingSteps, bytes: bytes - remainingBytes };
    }
    return cacheEntry.result;
  };
}

/** Call it before allocating, wherever a result can be much larger than its input. */
export function chargeBytes(byteCount: number): void {
  if (byteCount > 0) remainingBytes -= byteCount;
  if (remainingBytes < 0) throw new BudgetError(`the memory budget of ${MAX_MEMORY_BYTES / 2 ** 20} MiB is exceeded`);
}

export function chargeElements(elementCount: number): void {
  chargeBytes(elementCount * ELEMENT_BYTES);
}

/** Charges for one level of a nested value, which may share parts or be cyclic. */
export function incrementDepth(depth: number): number {
  chargeSteps(2);
  if (depth >= MAX_DEPTH) throw new BudgetError(`nested more than ${MAX_DEPTH} deep`);
  return depth + 1;
}

/** Returns undefined if `runTask` throws an ExpressionError other than a BudgetError. */
export function tryEvaluate<Result>(runTask: () => Result): Result | undefined {
  try {
    return runTask();
  } catch (error) {
    if (!(error instanceof ExpressionError) || error instanceof BudgetError) throw error;
    chargeSteps(300);
    return undefined;
  }
}

/** V8's substring keeps the whole original string alive. A copy holds only the memory that is charged for it. */
export function copyText(text: string): string {
  return ` ${text}`.slice(1);
}
