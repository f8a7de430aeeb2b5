import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { dump } from 'js-yaml';
import { expect, onTestFinished } from 'vitest';

export const TIPHYS_PATH = path.resolve(process.env.TIPHYS_DIST ?? 'dist', 'tiphys.js');

export function buildWorkflow(spec: object) {
  const metadata = { generateName: 'test-' };
  return { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', metadata, spec: { entrypoint: 'main', ...spec } };
}

export function buildShellTemplate(name: string, script: string, image = 'busybox') {
  return { name, container: { image, command: ['sh', '-c', script] } };
}

/** Returns the command lines of all processes on the host that contain `text`. */
export function findProcesses(text: string) {
  return readdirSync('/proc')
    .flatMap((entry) => {
      try {
        return readFileSync(`/proc/${entry}/cmdline`, 'utf8');
      } catch {
        return [];
      }
    })
    .filter((command) => command.includes(text));
}

/** Runs the built `tiphys`, on bubblewrap by default, with a state directory that is removed after the test. */
export function createCliHarness(environment: Record<string, string> = {}) {
  const stateDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-run-'));
  onTestFinished(() => rmSync(stateDirectory, { recursive: true, force: true }));

  function writeFile(name: string, ...documents: (object | string)[]) {
    const texts = documents.map((document) => (typeof document === 'string' ? document : dump(document)));
    writeFileSync(path.join(stateDirectory, name), texts.join('---\n'));
    return path.join(stateDirectory, name);
  }

  function spawnCli(...args: string[]) {
    // Docker is pointed at a socket that does not exist, so that no test can reach a real engine.
    const testEnvironment = {
      XDG_STATE_HOME: stateDirectory,
      TIPHYS_RUNTIME: 'bubblewrap',
      DOCKER_HOST: `unix://${stateDirectory}/docker.sock`,
    };
    const child = spawn(process.execPath, [TIPHYS_PATH, ...args], {
      env: { ...process.env, ...testEnvironment, ...environment },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    return {
      child,
      waitForOutput: (text: string) =>
        expect.poll(() => output.stdout + output.stderr, { timeout: 50_000 }).toContain(text),
      result: once(child, 'close').then(([code]) => ({ code, ...output })),
    };
  }

  const startRun = (...args: string[]) => spawnCli('run', ...args);
  const attachToRun = (...args: string[]) => spawnCli('attach', ...args).result;
  return {
    stateDirectory,
    writeFile,
    spawnCli,
    startRun,
    attachToRun,
    runWorkflow: (...args: string[]) => startRun(...args).result,
  };
}
