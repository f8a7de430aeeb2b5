// Runs one git command. git has an idle timeout only for HTTP, so this applies one to every transport.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { getErrorCode } from '../api/errors.ts';
import { StoreError } from './errors.ts';

const RETRYABLE_MESSAGE =
  /could not resolve|failed to connect|connection (refused|reset|timed out)|early EOF|transfer closed|empty reply from server|RPC failed; curl (18|28|52|56|92)|too slow|unexpected disconnect|returned error: (429|50[0234])/i;

/** git ends each update of a progress meter with a carriage return, and the last with ", done.". */
const PROGRESS_LINE = /^(Cloning into |Submodule (path )?'|remote: Total \d|From | [ *+] )|, done\.\s*$/;
const MAX_STDERR_LENGTH = 16 * 1024;

function formatErrorOutput(stderr: string): string {
  return stderr
    .split(/\r?\n/)
    .map((line) => line.slice(line.lastIndexOf('\r') + 1))
    .filter((line) => line.trim() !== '' && !PROGRESS_LINE.test(line))
    .map((line) => line.trim())
    .join('; ');
}

/**
 * Returns the command's trimmed stdout. A command with `--progress` fails with a retryable error once it has neither
 * reported progress nor exchanged a protocol message for `timeoutMs`.
 */
export async function runGit(args: string[], cwd: string, env: NodeJS.ProcessEnv, timeoutMs: number): Promise<string> {
  const tracedEnv = { ...env, GIT_TRACE_PACKET: '3' };
  const child = spawn('git', args, { cwd, env: tracedEnv, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  const outputStreams = child.stdio.slice(1) as Readable[];
  let [stdout, stderr, hasTimedOut] = ['', '', false];
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    stdout += text;
  });
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR_LENGTH);
  });
  function handleTimeout(): void {
    hasTimedOut = true;
    child.kill();
    // A stalled ssh may outlive git, and would keep the pipes open.
    for (const stream of outputStreams) stream.destroy();
  }
  using idleTimer = args.includes('--progress') ? setTimeout(handleTimeout, timeoutMs) : undefined;
  for (const stream of outputStreams) stream.on('data', () => idleTimer?.refresh());
  const [exitCode] = await once(child, 'close').catch((error: unknown): never => {
    throw getErrorCode(error) === 'ENOENT' ? new Error('git artifacts require git, which is not on PATH') : error;
  });
  if (exitCode === 0) return stdout.trim();
  const message = hasTimedOut ? `no progress for ${timeoutMs / 1000} s` : formatErrorOutput(stderr);
  throw new StoreError(`git ${args[0]}: ${message}`, hasTimedOut || RETRYABLE_MESSAGE.test(message));
}
