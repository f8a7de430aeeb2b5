import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { type ExecutorPaths, resolveExecutorPaths } from '../../src/executor/paths.ts';
import { findStaticBusybox } from '../../src/local/static-busybox.ts';

const busybox = await findStaticBusybox();

/** Creates a pod's directories under a temporary root, and installs the shim. */
export function createPodPaths(): ExecutorPaths & { root: string } {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'tiphys-pod-')));
  onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }));
  const podPaths = resolveExecutorPaths(root, path.join(root, 'install'));
  for (const directory of [
    podPaths.installDir,
    podPaths.runDir,
    podPaths.stagingDir,
    podPaths.mainMountsDir,
    path.join(root, 'dev'),
  ]) {
    fs.mkdirSync(directory, { recursive: true });
  }
  fs.symlinkSync(busybox, path.join(podPaths.installDir, 'busybox'));
  for (const script of ['shim.sh', 'install-shim.sh']) {
    fs.copyFileSync(
      path.join(import.meta.dirname, '../../src/executor', script),
      path.join(podPaths.installDir, script),
    );
  }
  execFileSync(path.join(podPaths.installDir, 'busybox'), [
    'sh',
    path.join(podPaths.installDir, 'install-shim.sh'),
    podPaths.runDir,
  ]);
  return { ...podPaths, root };
}

export interface ShimProcess {
  child: ChildProcess;
  output: { stdout: string; stderr: string };
  exitCode: Promise<number | null>;
}

/** The shim's process group is killed when the test finishes, as it would be when its container exits. */
export function startShim(
  podPaths: ExecutorPaths,
  options: string[],
  command: string[],
  env = process.env,
): ShimProcess {
  const shimDirectory = path.join(podPaths.runDir, 'tiphys');
  const args = ['sh', path.join(shimDirectory, 'shim.sh'), '-n', 'main', ...options, '--', ...command];
  const child = spawn(path.join(shimDirectory, 'busybox'), args, {
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (output.stdout += chunk));
  child.stderr.on('data', (chunk) => (output.stderr += chunk));
  onTestFinished(() => {
    try {
      process.kill(-Number(child.pid), 'SIGKILL');
    } catch {
      // The process group has already exited.
    }
  });
  return { child, output, exitCode: new Promise((resolve) => child.on('close', resolve)) };
}
