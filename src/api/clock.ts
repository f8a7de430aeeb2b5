/** The port through which the controller reads the time and sets timers, so that tests can control both. */
export interface Clock {
  /** Returns the milliseconds since the Unix epoch. */
  now(): number;
  /** Calls `callback` once, asynchronously, after `delayMs`. Returns a function that cancels the timer. */
  setTimer(callback: () => void, delayMs: number): () => void;
}
