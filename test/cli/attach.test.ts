import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import type { NodeStatus } from '../../src/api/index.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness, findProcesses } from '../support/cli.ts';

const volumeMounts = [{ name: 'work', mountPath: '/work' }];
const buildVolumeStep = (name: string, script: string) => {
  const { container } = buildShellTemplate(name, `echo ${name} >>/work/starts; ${script}`);
  return { name, container: { ...container, volumeMounts } };
};

const INTERRUPTED_MESSAGE = "the run's process exited while this step was running";

function getPodPhases({ nodes }) {
  const pods = Object.values<NodeStatus>(nodes).filter(({ type }) => type === 'Pod');
  return Object.fromEntries(pods.map(({ displayName, phase }) => [displayName, phase]));
}

/** The step sleeps on its first execution and succeeds on its second. */
const buildSleepOnceStep = (name: string) =>
  buildVolumeStep(name, `[ -e /work/${name} ] || { touch /work/${name}; echo ${name} is up; sleep 300; }`);

/** Kills the run once the steps in `names` have started, then attaches. Returns the started steps and final phases. */
async function killAndAttachRun(names: string[], spec: object) {
  const { writeFile, startRun, attachToRun, stateDirectory } = createCliHarness();
  const volumes = [{ name: 'work', persistentVolumeClaim: { claimName: 'work' } }];
  const { child, waitForOutput, result } = startRun(
    writeFile('w.yaml', { ...buildWorkflow({ volumes, ...spec }), metadata: { name: 'w' } }),
  );
  for (const name of names) await waitForOutput(`${name} is up`);
  child.kill('SIGKILL');
  await result;
  const { status } = JSON.parse((await attachToRun('-o', 'json')).stdout);
  const startLogPath = readdirSync(stateDirectory, { recursive: true }).find((name) =>
    /claims\/.*\/starts$/.test(name),
  );
  return {
    phase: status.phase,
    pods: getPodPhases(status),
    starts: readFileSync(path.join(stateDirectory, startLogPath), 'utf8').trim().split('\n'),
  };
}

const buildSteps = (...names: string[]) => ({ name: 'main', steps: names.map((name) => [{ name, template: name }]) });

it('continues after SIGKILL: reuses a completed step, and marks the interrupted step Error and retries it', {
  timeout: 120_000,
}, async () => {
  const { writeFile, startRun, attachToRun, stateDirectory } = createCliHarness();
  const wordParameter = { name: 'word', value: '{{steps.first.outputs.result}}' };
  const steps = [
    [{ name: 'first', template: 'first' }],
    [{ name: 'second', template: 'second', arguments: { parameters: [wordParameter] } }],
  ];
  const secondTemplate = buildVolumeStep(
    'second',
    'echo up; [ -e /work/ready ] || sleep 300; echo "received {{inputs.parameters.word}}"',
  );
  const workflow = buildWorkflow({
    volumeClaimTemplates: [{ metadata: { name: 'work' }, spec: { accessModes: ['ReadWriteOnce'] } }],
    templates: [
      { name: 'main', steps },
      buildVolumeStep('first', 'echo reused'),
      { ...secondTemplate, inputs: { parameters: [{ name: 'word' }] } },
    ],
  });
  const { child, waitForOutput, result } = startRun(writeFile('w.yaml', { ...workflow, metadata: { name: 'long' } }));
  await waitForOutput('second | up');
  expect(await attachToRun('long')).toMatchObject({ code: 1, stderr: expect.stringContaining('it is still running') });
  child.kill('SIGKILL');
  await result;
  await expect.poll(() => findProcesses(stateDirectory), { timeout: 10_000 }).toEqual([]);

  const startLogPath = readdirSync(stateDirectory, { recursive: true }).find((name) =>
    /claims\/.*\/starts$/.test(name),
  );
  writeFileSync(path.join(stateDirectory, path.dirname(startLogPath), 'ready'), '');
  const { code, stdout } = await attachToRun();
  expect([code, stdout]).toEqual([0, expect.stringContaining('second | received reused')]);
  expect(readFileSync(path.join(stateDirectory, startLogPath), 'utf8')).toBe('first\nsecond\nsecond\n');

  expect(stdout).toContain(`Error: ${INTERRUPTED_MESSAGE}`);
  const { status } = JSON.parse((await attachToRun('long', '-o', 'json')).stdout);
  expect([status.phase, getPodPhases(status)]).toEqual([
    'Succeeded',
    { first: 'Succeeded', 'second (superseded)': 'Error', second: 'Succeeded' },
  ]);
  expect(await attachToRun()).toMatchObject({ code: 1, stderr: 'tiphys: there is no incomplete local run\n' });
  expect(await attachToRun('other')).toMatchObject({ code: 1, stderr: expect.stringContaining('no workflow "other"') });
});

it('applies the retryStrategy of an interrupted step, and runs the exit handler once', {
  timeout: 120_000,
}, async () => {
  const tasks = ['plain', 'retried'].map((name) => ({ name, template: name }));
  const [mixedResult, limitedResult] = await Promise.all([
    killAndAttachRun(['plain', 'retried'], {
      onExit: 'exit',
      templates: [
        { name: 'main', dag: { tasks } },
        buildSleepOnceStep('plain'),
        { ...buildSleepOnceStep('retried'), retryStrategy: { limit: 1 } },
        buildVolumeStep('exit', 'true'),
      ],
    }),
    killAndAttachRun(['once'], {
      templates: [buildSteps('once'), { ...buildSleepOnceStep('once'), retryStrategy: { limit: 0 } }],
    }),
  ]);
  expect(mixedResult).toMatchObject({
    phase: 'Succeeded',
    pods: { 'plain (superseded)': 'Error', plain: 'Succeeded', 'retried(0)': 'Error', 'retried(1)': 'Succeeded' },
  });
  expect(mixedResult.starts.toSorted()).toEqual(['exit', 'plain', 'plain', 'retried', 'retried']);
  expect(limitedResult).toMatchObject({ pods: { 'once(0)': 'Error' }, starts: ['once'] });
});

it('retries the run if the interrupted step is the entrypoint, an exit handler or a daemon', {
  timeout: 120_000,
}, async () => {
  const results = await Promise.all([
    killAndAttachRun(['main'], { templates: [buildSleepOnceStep('main')] }),
    killAndAttachRun(['exit'], {
      onExit: 'exit',
      templates: [buildVolumeStep('main', 'true'), buildSleepOnceStep('exit')],
    }),
    killAndAttachRun(['client'], {
      templates: [
        buildSteps('server', 'client'),
        { ...buildVolumeStep('server', 'sleep 300'), daemon: true },
        buildSleepOnceStep('client'),
      ],
    }),
  ]);
  expect(results.map(({ phase, starts }) => [phase, ...starts.toSorted()])).toEqual([
    ['Succeeded', 'main', 'main'],
    ['Succeeded', 'exit', 'exit', 'main'],
    ['Succeeded', 'client', 'client', 'server', 'server'],
  ]);
});

it('opens and attaches a run directory of version 0.1.0', { timeout: 120_000 }, async () => {
  const { attachToRun, writeFile, spawnCli, stateDirectory } = createCliHarness();
  // Version 0.1.0 was killed in the second of two steps, which reads the first's result, artifact and claim.
  execFileSync('tar', [
    '-xzf',
    path.join(import.meta.dirname, 'fixtures/killed-run-0.1.0.tar.gz'),
    '-C',
    stateDirectory,
  ]);
  expect((await spawnCli('logs', '--local', 'released').result).stdout).toContain('result');
  expect(await attachToRun()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('got result artifact first second second'),
  });
  const history = await spawnCli('history', '--local', 'released').result;
  expect(await spawnCli('replay', writeFile('history.json', history.stdout)).result).toMatchObject({ code: 0 });
});
