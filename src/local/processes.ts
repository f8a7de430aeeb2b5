import { type ChildProcessWithoutNullStreams, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { text } from 'node:stream/consumers';

/**
 * Returns the stdout of `program`, or throws with the last line of its stderr. Unless `detached` is false, Ctrl-C does
 * not signal it, since a run that is stopping still needs its container engine.
 */
export async function runProgram(
  program: string,
  args: string[],
  options: Pick<SpawnOptions, 'cwd' | 'detached' | 'env' | 'signal' | 'timeout'> = {},
): Promise<string> {
  const child = spawn(program, args, { detached: true, ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  const exit = once(child, 'close');
  const [[code, signal], stdout, stderr] = await Promise.all([exit, text(child.stdout), text(child.stderr)]);
  if (code === 0) return stdout;
  throw new Error(getLastLine(stderr) || `${program} exited with code ${toExitCode(code, signal)}`);
}

export function getLastLine(output: string): string {
  return output.trim().split('\n').at(-1) ?? '';
}

// The kernel closes this process's end of the pipe on any kind of exit, which unblocks the `read`.
const SUPERVISOR_SCRIPT = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

/** Starts a program that Ctrl-C does not signal, and that is killed when its stdin closes or this process exits. */
export function spawnSupervisedProcess(program: string, args: string[]): ChildProcessWithoutNullStreams {
  return spawn('/bin/sh', ['-c', SUPERVISOR_SCRIPT, 'sh', program, ...args], { detached: true });
}

/** Uses the shell's convention for a killed process: 128 plus the signal number. */
export function toExitCode(code: number | null, signal: NodeJS.Signals | null): number {
  return signal ? 128 + constants.signals[signal] : (code ?? 0);
}
