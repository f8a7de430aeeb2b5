import { runWithoutBudget } from './budget.ts';

const CAPACITY_CHARACTERS = 1_000_000;
const ENTRY_OVERHEAD_CHARACTERS = 64;

/** Caches a pure function of text. A full cache is cleared, which needs neither a clock nor usage tracking. */
export function memoizeByText<Result extends object>(
  computeResult: (text: string) => Result,
  getWeight: (result: Result) => number = (): number => 0,
): (text: string) => Result {
  const results = new Map<string, Result>();
  let totalWeight = 0;
  return (text: string): Result => {
    const cachedResult = results.get(text);
    if (cachedResult) return cachedResult;
    const result = runWithoutBudget((): Result => computeResult(text));
    if (totalWeight > CAPACITY_CHARACTERS) {
      results.clear();
      totalWeight = 0;
    }
    totalWeight += text.length + ENTRY_OVERHEAD_CHARACTERS + getWeight(result);
    results.set(text, result);
    return result;
  };
}
