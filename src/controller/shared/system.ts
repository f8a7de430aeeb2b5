// The production clock and ID generator. Tests inject their own.
import { randomBytes } from 'node:crypto';
import type { Clock } from '../../api/clock.ts';
import { MAX_TIMER_MS } from '../../api/limits/maximums.ts';

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimer(callback: () => void, delayMs: number): () => void {
    if (delayMs > 0) return clearTimeout.bind(undefined, setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS)));
    // `setTimeout` waits at least 1 ms, which would add to the latency of every step.
    return clearImmediate.bind(undefined, setImmediate(callback));
  },
};

export function generateId(): string {
  return randomBytes(6).toString('base64url');
}
