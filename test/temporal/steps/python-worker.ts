import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { ensurePythonPackage } from '../../support/tools.ts';

const python = await ensurePythonPackage('temporalio==1.39.0');

/** Runs a program with Temporal's Python SDK. `events` collects the JSON lines that it prints. */
export function startPythonWorker(args: string[], variables: Record<string, string> = {}) {
  const child = spawn(python, args, { env: { ...process.env, ...variables }, stdio: ['ignore', 'pipe', 'ignore'] });
  const exit = once(child, 'exit');
  const events: { event: string; key: string }[] = [];
  createInterface(child.stdout).on('line', (line) => line.startsWith('{') && events.push(JSON.parse(line)));
  return {
    countEvents: (name: string, key: string) =>
      events.filter((entry) => entry.event === name && entry.key === key).length,
    async stop() {
      child.kill('SIGKILL');
      await exit;
    },
  };
}
