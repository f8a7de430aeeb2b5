import { vi } from 'vitest';

/** Retries `assertion` until it passes, and returns its result. Rethrows its last error after `timeoutMs`. */
export function waitUntil<Result>(assertion: () => Result | Promise<Result>, timeoutMs = 50_000): Promise<Result> {
  return vi.waitFor(assertion, { timeout: timeoutMs, interval: 25 });
}
