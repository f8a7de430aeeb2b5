import type { ChildProcess } from 'node:child_process';
import { getLastLine } from '../processes.ts';
import type { ContainerSpec } from './runtime.ts';

const STDERR_TAIL_BYTES = 4096;

/** Returns a function that returns the last line of stderr, where a runtime prints why it failed. */
export function forwardOutput(child: ChildProcess, onOutput: ContainerSpec['onOutput']): () => string {
  let tail = Buffer.alloc(0);
  child.stdout?.on('data', (bytes: Buffer) => onOutput('stdout', bytes));
  child.stderr?.on('data', (bytes: Buffer) => {
    tail = Buffer.concat([tail, bytes]).subarray(-STDERR_TAIL_BYTES);
    onOutput('stderr', bytes);
  });
  return (): string => getLastLine(tail.toString());
}
