import fs from 'node:fs';
import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { createPodPaths, type ShimProcess, startShim } from './support.ts';

const buildShellCommand = (script: string) => ['sh', '-c', script];
const waitForStart = (shim: ShimProcess) => vi.waitFor(() => expect(shim.output.stdout).toContain('started'), 20_000);

describe('the shim', () => {
  test.each([
    ['exit 0', 0],
    ['exit 255', 255],
    ['kill -TERM $$; sleep 9', 143],
    ['kill -INT $$; sleep 9', 130],
    ['kill -KILL $$', 137],
  ])('returns the exit code of `%s`, and prints nothing itself', async (script, code) => {
    const podPaths = createPodPaths();
    const shim = startShim(podPaths, [], buildShellCommand(script));
    expect(await shim.exitCode).toBe(code);
    expect(shim.output).toEqual({ stdout: '', stderr: '' });
    expect(fs.readFileSync(path.join(podPaths.runDir, 'ctr/main/exitcode'), 'utf8')).toBe(`${code}\n`);
  });

  test.each(['no-such-program', '/no/such/program', '/etc/passwd', '/tmp'])('exits 64 for %s', async (program) => {
    const shim = startShim(createPodPaths(), [], [program]);
    expect(await shim.exitCode).toBe(64);
    expect(shim.output.stderr).toContain(program);
  });

  test('passes arguments and the environment unchanged, with umask 0', async () => {
    const env = {
      PATH: '/nonexistent',
      IFS: 'x',
      'a.b-c': '1',
      LINES: 'a\nb\n',
      EMPTY: '',
      exit_code: '$(id) `id` "\\',
      group_id: '1',
    };
    const args = ['', '* ; "x"', '--', '-n', 'two\nlines\n', '$HOME'];
    const script = 'console.log(JSON.stringify([process.env, process.argv.slice(1), process.umask()]))';
    const shim = startShim(createPodPaths(), [], [process.execPath, '-e', script, '--', ...args], env);
    await shim.exitCode;
    expect(JSON.parse(shim.output.stdout)).toEqual([env, args, 0]);
  });

  test("runs the image's program and not busybox's of the same name", async () => {
    const podPaths = createPodPaths();
    fs.writeFileSync(path.join(podPaths.root, 'sed'), '#!/bin/sh\necho mine\n', { mode: 0o755 });
    const shim = startShim(podPaths, [], ['sed'], { PATH: `/nonexistent:${podPaths.root}` });
    await shim.exitCode;
    expect(shim.output.stdout).toBe('mine\n');
  });

  test("signals the command's whole group, and lets its trap finish", async () => {
    const shim = startShim(
      createPodPaths(),
      ['-o'],
      buildShellCommand('trap "sleep 0.1; echo cleanup; exit 3" TERM; sh -c "echo started; exec sleep 600"'),
    );
    await waitForStart(shim);
    shim.child.kill('SIGTERM');
    expect(await shim.exitCode).toBe(3);
    expect(shim.output.stdout).toBe('started\ncleanup\n');
  });

  test('forwards other signals', async () => {
    const shim = startShim(
      createPodPaths(),
      [],
      buildShellCommand('trap "exit 4" USR1; sh -c "echo started; exec sleep 600"'),
    );
    await waitForStart(shim);
    shim.child.kill('SIGUSR1');
    expect(await shim.exitCode).toBe(4);
  });

  test('kills a sidecar that ignores the request to stop, after its grace period', async () => {
    const podPaths = createPodPaths();
    const shim = startShim(podPaths, ['-s', '-g', '0'], buildShellCommand('trap "" TERM; echo started; sleep 600'));
    await waitForStart(shim);
    fs.mkdirSync(path.join(podPaths.runDir, 'stop'));
    expect(await shim.exitCode).toBe(137);
  });

  test('captures stdout and the combined log, and does not wait for a child that has them open', async () => {
    const podPaths = createPodPaths();
    const shim = startShim(podPaths, ['-o', '-l'], buildShellCommand('sleep 600 & seq 100000; echo noise >&2'));
    expect(await shim.exitCode).toBe(0);
    const readCapturedFile = (name: string) => fs.readFileSync(path.join(podPaths.runDir, 'ctr/main', name), 'utf8');
    expect(shim.output.stdout.endsWith('\n100000\n')).toBe(true);
    expect(shim.output.stderr).toBe('noise\n');
    expect(readCapturedFile('stdout')).toBe(shim.output.stdout);
    expect(readCapturedFile('combined').replace('noise\n', '')).toBe(shim.output.stdout);
  });

  test.each(['-o', '-l'])('with %s, loses no output when a signal arrives at any time', async (option) => {
    for (let iteration = 0; iteration < 10; iteration++) {
      const shim = startShim(createPodPaths(), [option], buildShellCommand('echo out; echo err >&2; exit 3'));
      while (shim.child.kill('SIGCHLD')) await nextTurn();
      expect([await shim.exitCode, shim.output]).toEqual([3, { stdout: 'out\n', stderr: 'err\n' }]);
    }
  });

  test('runs a member after its dependency succeeds, and never after it fails', async () => {
    const podPaths = createPodPaths();
    const startMember = (dependency: string) =>
      startShim(podPaths, ['-n', `after-${dependency}`, '-d', dependency], ['cat', `${podPaths.root}/created`]);
    const [afterSuccess, afterFailure] = [startMember('good'), startMember('bad')];
    startShim(podPaths, ['-n', 'good'], buildShellCommand(`sleep 0.2; echo created >${podPaths.root}/created`));
    startShim(podPaths, ['-n', 'bad'], buildShellCommand('exit 5'));
    expect([await afterSuccess.exitCode, afterSuccess.output.stdout]).toEqual([0, 'created\n']);
    expect([await afterFailure.exitCode, afterFailure.output.stdout]).toEqual([64, '']);
  });

  test('retries in addition to the first attempt', async () => {
    const shim = startShim(createPodPaths(), ['-r', '2', '-w', '0.010', '-o'], buildShellCommand('echo try; exit 7'));
    expect([await shim.exitCode, shim.output.stdout]).toEqual([7, 'try\ntry\ntry\n']);
  });

  test('pauses for debugging before and after the command', async () => {
    const podPaths = createPodPaths();
    const containerDirectory = path.join(podPaths.runDir, 'ctr/main');
    const env = { ...process.env, ARGO_DEBUG_PAUSE_BEFORE: 'true', ARGO_DEBUG_PAUSE_AFTER: 'true' };
    const shim = startShim(
      podPaths,
      [],
      buildShellCommand(`test -e ${containerDirectory}/before && echo started`),
      env,
    );
    await vi.waitFor(() => expect(fs.readdirSync(containerDirectory)).toContain('alive'), 20_000);
    fs.writeFileSync(path.join(containerDirectory, 'before'), '');
    await waitForStart(shim);
    expect(fs.readdirSync(containerDirectory)).not.toContain('exitcode');
    fs.writeFileSync(path.join(containerDirectory, 'after'), '');
    expect(await shim.exitCode).toBe(0);
  });
});
