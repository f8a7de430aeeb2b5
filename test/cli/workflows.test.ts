import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import getPort from 'get-port';
import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { compressNodes } from '../../src/storage/nodes/node-storage.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness, findProcesses, TIPHYS_PATH } from '../support/cli.ts';
import { buildNodes, storeRun } from './stored-runs.ts';

const ESCAPE_SEQUENCES = '\u001b]0;title\u0007\u001b[2J\u009b1mred';
const TIMESTAMPS = { startedAt: '2020-01-01T00:00:00Z', finishedAt: '2020-01-01T00:01:05Z' };
const COMPLETED_METADATA = { labels: { 'workflows.argoproj.io/completed': 'true' } };

function createLocalCli(environment: Record<string, string> = { TIPHYS_TARGET: 'local' }) {
  const cli = createCliHarness(environment);
  return { ...cli, runCommand: (...args: string[]) => cli.spawnCli(...args).result };
}

async function createCliWithStoredRuns(environment?: Record<string, string>) {
  const cli = createLocalCli(environment);
  const nodes = buildNodes(
    { id: 'old-2', displayName: 'test', boundaryID: 'old', phase: 'Failed', message: ESCAPE_SEQUENCES, ...TIMESTAMPS },
    { id: 'old-1', displayName: 'build', boundaryID: 'old', children: ['old-2'], ...TIMESTAMPS },
    { id: 'old', type: 'DAG', phase: 'Failed', templateName: 'main', children: ['old-1'], ...TIMESTAMPS },
  );
  const status = {
    phase: 'Failed',
    message: ESCAPE_SEQUENCES,
    compressedNodes: await compressNodes(JSON.stringify(nodes)),
  };
  const logs = { 'old-1': 'one\ntwo\nthree\n', 'old-2': `${ESCAPE_SEQUENCES}\n` };
  const oldDirectory = await storeRun(
    cli.stateDirectory,
    'old',
    { metadata: COMPLETED_METADATA, status: { ...status, ...TIMESTAMPS } },
    logs,
  );
  await storeRun(cli.stateDirectory, 'killed', {
    spec: { arguments: { parameters: 'malformed' } },
    status: { phase: 'Running' },
  });
  return { ...cli, oldDirectory };
}

describe('a running local run', { timeout: 180_000 }, () => {
  it('is submitted, suspended, resumed with an output, followed and read afterwards', async () => {
    const { runCommand, spawnCli, writeFile } = createLocalCli();
    const decision = { name: 'decision', valueFrom: { supplied: {} } };
    const steps = ['request', 'approve', 'notify'].map((name) => [{ name, template: name }]);
    Object.assign(steps[2][0], {
      arguments: { parameters: [{ name: 'message', value: '{{steps.approve.outputs.parameters.decision}}' }] },
    });
    const templates = [
      { name: 'main', steps },
      buildShellTemplate('request', 'echo requested'),
      { name: 'approve', suspend: {}, outputs: { parameters: [decision] } },
      {
        ...buildShellTemplate('notify', 'echo "{{inputs.parameters.message}}"'),
        inputs: { parameters: [{ name: 'message' }] },
      },
    ];
    const submitResult = await runCommand(
      'submit',
      writeFile('w.yaml', buildWorkflow({ templates })),
      '--name',
      'release',
      '-o',
      'name',
    );
    expect(submitResult).toEqual({ code: 0, stdout: 'release\n', stderr: 'Using local runs.\n' });
    const [logsProcess, watchProcess] = [spawnCli('logs', 'release', '--follow'), spawnCli('watch', '@latest')];
    await watchProcess.waitForOutput('approve Running');
    expect((await runCommand('list')).stdout).toMatch(/^release +Running \(Suspended\) /m);

    expect(await runCommand('suspend', 'release')).toMatchObject({ code: 0, stdout: 'workflow release suspended\n' });
    expect(await runCommand('resume', 'release')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('-p decision='),
    });
    expect(await runCommand('resume', 'release', '-p', 'decision=go live')).toMatchObject({ code: 0 });
    expect(await watchProcess.result).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/release Succeeded in \w+\n$/),
    });
    const { code, stdout } = await logsProcess.result;
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/^release-request-\d+: requested\nrelease-notify-\d+: go live\n$/),
    ]);
    expect((await runCommand('logs', 'release')).stdout).toBe(stdout);
    expect(await runCommand('stop', 'release')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is already completed'),
    });
  });

  it('runs its exit handler after stop, and is terminated and removed by delete', async () => {
    const { runCommand, startRun, writeFile, stateDirectory } = createLocalCli();
    const templates = [
      buildShellTemplate('main', 'echo up; sleep 300'),
      buildShellTemplate('cleanup', 'echo cleaning; sleep 300'),
    ];
    const run = startRun(writeFile('w.yaml', buildWorkflow({ onExit: 'cleanup', templates })));
    await run.waitForOutput('| up');
    expect(await runCommand('stop', '@latest')).toMatchObject({ code: 0 });
    await run.waitForOutput('| cleaning');
    expect(await runCommand('delete', '@latest')).toMatchObject({ code: 0 });
    expect((await run.result).code).toBe(1);
    expect([readdirSync(path.join(stateDirectory, 'tiphys/runs')), findProcesses(stateDirectory)]).toEqual([[], []]);
  });

  it('fails submit if it cannot start in the background, and leaves no run directory', async () => {
    const { runCommand, writeFile, stateDirectory } = createLocalCli();
    const workflow = writeFile('w.yaml', buildWorkflow({ templates: [buildShellTemplate('main', 'true')] }));
    const { code, stderr } = await runCommand('submit', workflow, '--runtime', 'docker');
    expect([code, stderr]).toEqual([1, expect.stringContaining('tiphys: no container runtime is available')]);
    expect(readdirSync(path.join(stateDirectory, 'tiphys/runs'))).toEqual([]);
  });
});

describe('local runs that have no process', () => {
  it('are listed and printed, with compressed nodes sorted by start time', async () => {
    const { runCommand } = await createCliWithStoredRuns();
    expect((await runCommand('list', '-o', 'wide')).stdout.replace(/ +/g, ' ')).toMatch(
      /^NAME STATUS AGE DURATION PRIORITY MESSAGE P\/R\/C PARAMETERS\nkilled Interrupted \w+ 0s 0 0\/0\/0\nold Failed \w+ 1m5s 0 red 0\/0\/2\n$/,
    );
    const { code, stdout, stderr } = await runCommand('get', 'absent', 'old', '--no-utf8');
    expect([code, stderr]).toEqual([1, expect.stringContaining('there is no workflow "absent" in the local runs')]);
    expect(stdout.split('\n\n')[1]?.split('\n')).toEqual([
      'STEP        TEMPLATE   PODNAME   DURATION   MESSAGE',
      'x old       main                 1m5s',
      '|-+ build              old-1     1m5s',
      '`-x test               old-2     1m5s       red',
      '',
    ]);
    expect((await runCommand('get', 'old', '--status', 'failed')).stdout).toMatch(/✖ old .*\n└─✖ test .*\n$/);
    expect(await runCommand('watch', 'killed')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('tiphys attach killed'),
    });
  });

  it('preserve and escape control characters in JSON and YAML', async () => {
    const { runCommand } = await createCliWithStoredRuns();
    const [jsonResult, yamlResult] = [await runCommand('list', '-o', 'json'), await runCommand('list', '-o', 'yaml')];
    expect(JSON.parse(jsonResult.stdout)[1].status.nodes['old-2'].message).toBe(ESCAPE_SEQUENCES);
    expect(load(yamlResult.stdout)).toEqual(JSON.parse(jsonResult.stdout));
    expect(jsonResult.stdout + yamlResult.stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expect((await runCommand('list', '-o', 'json', '--prefix', 'none')).stdout).toBe('[]\n');
  });

  it('filter logs by step, --grep and --tail', async () => {
    const { runCommand } = await createCliWithStoredRuns();
    expect((await runCommand('logs', 'old', '--tail', '1')).stdout).toBe('old-1: three\nold-2: red\n');
    expect((await runCommand('logs', 'old', 'build', '--grep', '(?i)^T')).stdout).toBe('old-1: two\nold-1: three\n');
    expect(await runCommand('logs', 'old', 'lint')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('"lint"'),
    });
    expect(await runCommand('logs', 'old', '-c', 'side')).toMatchObject({ code: 1, stdout: '' });
  });

  it('exit with 141 and no error message when stdout is closed', async () => {
    const { stateDirectory, spawnCli } = createLocalCli();
    const status = { phase: 'Succeeded', nodes: buildNodes({ id: 'verbose' }) };
    await storeRun(stateDirectory, 'verbose', { status }, { verbose: 'line\n'.repeat(500_000) });
    const { child, result } = spawnCli('logs', 'verbose');
    child.stdout.once('data', () => child.stdout.destroy());
    expect(await result).toMatchObject({ code: 141, stderr: 'Using local runs.\n' });
  });

  it('are offered by bash completion', async () => {
    const { stateDirectory } = await createCliWithStoredRuns();
    mkdirSync(path.join(stateDirectory, 'bin'));
    symlinkSync(TIPHYS_PATH, path.join(stateDirectory, 'bin/tiphys'));
    const script = `source <(tiphys completion bash)
      for COMP_LINE; do COMP_POINT=\${#COMP_LINE}; _tiphys; echo "\${COMPREPLY[*]}"; done`;
    const lines = ['tiphys su', 'tiphys get --local ', 'tiphys get -o y', 'tiphys logs --fo', 'tiphys submit w'];
    const env = { ...process.env, XDG_STATE_HOME: stateDirectory, PATH: `${stateDirectory}/bin:${process.env.PATH}` };
    const { stdout } = spawnSync('bash', ['-c', script, 'bash', ...lines], { env, encoding: 'utf8' });
    expect(stdout).toBe('submit suspend\nkilled old @latest\nyaml\n--follow\n\n');
  });
});

describe('target selection', () => {
  it('never falls back from a cluster to a local run of the same name', async () => {
    const environment = { TIPHYS_TARGET: '', KUBECONFIG: '' };
    const { runCommand, writeFile, oldDirectory } = await createCliWithStoredRuns(environment);
    environment.KUBECONFIG = writeFile('kubeconfig', {
      'current-context': 'prod',
      contexts: [{ name: 'prod', context: { cluster: 'c', namespace: 'team' } }],
      clusters: [{ name: 'c', cluster: { server: `http://127.0.0.1:${await getPort()}` } }],
    });
    const { code, stderr } = await runCommand('delete', 'old');
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/^Using cluster "prod", namespace "team".\n.*cannot reach/),
    ]);
    expect((await runCommand('delete', 'old', '--local', '--context', 'prod')).code).toBe(1);
    expect(existsSync(oldDirectory.root)).toBe(true);
  });

  it('applies a selector to local runs only with --local', async () => {
    const environment = { TIPHYS_TARGET: '', KUBECONFIG: '', HOME: '', KUBERNETES_SERVICE_HOST: undefined };
    const { runCommand, stateDirectory } = await createCliWithStoredRuns(environment);
    environment.HOME = stateDirectory;
    expect(await runCommand('delete', '--all')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('add --local'),
    });
    expect((await runCommand('delete', '--local', '-l', '')).code).toBe(1);
    expect((await runCommand('delete', '--local', '--all', '--dry-run')).stdout).toContain('old deleted (dry-run)');
    expect((await runCommand('delete', '--local', '--older', '7d')).stdout).toBe('workflow old deleted\n');
    expect(await runCommand('list', '-o', 'name')).toMatchObject({
      stdout: 'killed\n',
      stderr: 'Using local runs, because there is no kubeconfig.\n',
    });
  });
});
