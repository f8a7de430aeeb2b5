import { isDiskFullError } from '../../local/disk-space.ts';

/** Under `npm start`, one Ctrl-C is delivered twice: by the terminal and by npm. */
const DUPLICATE_SIGNAL_WINDOW_MS = 300;

export interface Interrupts {
  /** Aborts on the first SIGINT or SIGTERM. */
  stopSignal: AbortSignal;
  /** Aborts on the second, on SIGHUP or on an output error. It implies `stopSignal`, unless the disk is full. */
  killSignal: AbortSignal;
}

export function listenForInterrupts(): Interrupts {
  const [stopController, killController] = [new AbortController(), new AbortController()];
  let firstSignalAtMs: number | undefined;
  function stopAndKillRun(): void {
    stopController.abort();
    killController.abort();
  }
  function handleInterrupt(): void {
    firstSignalAtMs ??= Date.now();
    if (Date.now() - firstSignalAtMs > DUPLICATE_SIGNAL_WINDOW_MS) stopAndKillRun();
    else stopController.abort();
  }
  process.on('SIGINT', handleInterrupt).on('SIGTERM', handleInterrupt).on('SIGHUP', stopAndKillRun);
  for (const stream of [process.stdout, process.stderr]) {
    // A run that exits because the disk is full can be attached later, so its workflow must not be stopped.
    stream.on('error', (error) => (isDiskFullError(error) ? killController.abort() : stopAndKillRun()));
  }
  return { stopSignal: stopController.signal, killSignal: killController.signal };
}
