import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../../src/api/clock.ts';

/** A clock that advances only in `advance`. */
export class ManualClock implements Clock {
  #nowMs = 0;
  #timers = new Set<{ dueMs: number; callback: () => void }>();

  now() {
    return this.#nowMs;
  }

  setTimer(callback, delayMs) {
    const timer = { dueMs: this.#nowMs + delayMs, callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires the timers that are due within `durationMs` in order, and lets pending promises settle after each. */
  async advance(durationMs: number) {
    const endMs = this.#nowMs + durationMs;
    for (;;) {
      await setImmediate();
      const [timer] = [...this.#timers].sort((left, right) => left.dueMs - right.dueMs);
      if (!timer || timer.dueMs > endMs) break;
      this.#timers.delete(timer);
      this.#nowMs = Math.max(this.#nowMs, timer.dueMs);
      timer.callback();
    }
    this.#nowMs = endMs;
  }
}
