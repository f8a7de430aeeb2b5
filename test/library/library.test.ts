// Tests the built library, which loads the workflow bundle and the executor from its directory.

import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { expect, it, vi } from 'vitest';
import type * as library from '../../src/library/index.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness, findProcesses, TIPHYS_PATH } from '../support/cli.ts';

const distDirectory = path.dirname(TIPHYS_PATH);
const { lint, run, replay }: typeof library = createRequire(import.meta.url)(path.join(distDirectory, 'library.js'));
const runtime = 'bubblewrap';

function createTestCli() {
  const cli = createCliHarness();
  vi.stubEnv('XDG_STATE_HOME', cli.stateDirectory);
  return cli;
}

it('lints, and reports the position of each error', async () => {
  const invalidFile = createTestCli().writeFile(
    'invalid.yaml',
    buildWorkflow({ templates: [buildShellTemplate('other', 'true')] }),
  );
  expect(await lint('examples')).toEqual({ valid: true, problems: [] });
  expect(await lint([invalidFile])).toMatchObject({
    valid: false,
    problems: [{ file: invalidFile, line: 6, severity: 'error' }],
  });
  await expect(run(invalidFile, { runtime })).rejects.toThrow(`${invalidFile}:6:`);
});

it('runs a workflow from a program that Node evaluates as a module', () => {
  const workflow = createTestCli().writeFile(
    'flow.yaml',
    buildWorkflow({ templates: [buildShellTemplate('main', 'true')] }),
  );
  const script = `import { run } from '${distDirectory}/library.js'; console.log((await run(process.argv[1], { runtime: '${runtime}' })).phase);`;
  const args = ['--input-type=module', '-e', script, workflow];
  expect(spawnSync(process.execPath, args, { encoding: 'utf8', timeout: 50_000 })).toMatchObject({
    stdout: 'Succeeded\n',
    stderr: '',
  });
});

it('runs a failing workflow, and replays it from an object and from a file', async () => {
  const { writeFile } = createTestCli();
  const countTemplate = {
    ...buildShellTemplate('count', 'echo counting; echo {{workflow.parameters.rows}} >/tmp/rows'),
    outputs: { parameters: [{ name: 'rows', valueFrom: { path: '/tmp/rows' } }] },
  };
  const main = { name: 'main', steps: ['count', 'load'].map((name) => [{ name, template: name }]) };
  const spec = {
    arguments: { parameters: [{ name: 'rows' }] },
    templates: [main, countTemplate, buildShellTemplate('load', 'exit 3')],
  };
  const result = await run(writeFile('flow.yaml', buildWorkflow(spec)), { runtime, parameters: { rows: 12 } });

  expect(result.phase).toBe('Failed');
  expect(result.node('count')).toMatchObject({ type: 'Pod', phase: 'Succeeded', outputs: { rows: '12' } });
  expect(result.node('load')).toMatchObject({ phase: 'Failed', exitCode: 3 });
  expect(() => result.node('lode')).toThrow('no node "lode"');
  expect(await result.logs('count')).toBe('counting\n');

  const history = await result.history();
  const replayResult = await replay(writeFile('history.json', JSON.stringify(history)));
  expect(replayResult.nodes).toEqual(result.nodes);
  expect(replayResult.warnings).toEqual([]);
  expect((await replay(history, { at: 0 })).phase).toBe('Running');
  expect((await replay(history, { at: new Date() })).phase).toBe('Failed');
  await expect(replay(history, { at: replayResult.events })).rejects.toThrow('there is no event');
  await expect(replay(history, { at: new Date('soon') })).rejects.toThrow('invalid Date');
  await expect(replay(result.workflow)).rejects.toThrow('is not a history');

  await result.delete();
  expect(existsSync(result.folder)).toBe(false);
});

it.each<[object, string]>([
  [{ runtime: 'bare' }, 'runtime must be one of auto, docker, podman, bubblewrap'],
  [{ maxPods: 0 }, 'maxPods must be a positive integer'],
  [{ parameters: { rows: undefined } }, 'the value of "rows" must be a string, a number or a boolean'],
  [{ parameters: { rows: { min: 1 } } }, 'the value of "rows" must be a string, a number or a boolean'],
])('rejects the invalid options %j from an untyped caller', async (options, message) => {
  const workflowFile = createTestCli().writeFile(
    'flow.yaml',
    buildWorkflow({ templates: [buildShellTemplate('main', 'true')] }),
  );
  await expect(run(workflowFile, { runtime, ...options })).rejects.toThrow(message);
});

it('stubs a step', async () => {
  const { writeFile } = createTestCli();
  const main = { name: 'main', steps: [[{ name: 'deploy', template: 'deploy' }]] };
  const workflowFile = writeFile(
    'flow.yaml',
    buildWorkflow({ templates: [main, buildShellTemplate('deploy', 'exit 1')] }),
  );
  expect((await run(workflowFile, { runtime, stubs: { deploy: writeFile('outputs.json', '{}') } })).phase).toBe(
    'Succeeded',
  );
});

it('rejects when its signal aborts, and leaves nothing running', async () => {
  const { stateDirectory, writeFile } = createTestCli();
  const abortController = new AbortController();
  const workflowFile = writeFile(
    'flow.yaml',
    buildWorkflow({ templates: [buildShellTemplate('main', 'echo up; sleep 600')] }),
  );
  const runPromise = run(workflowFile, { runtime, signal: abortController.signal });
  const listFiles = () => readdirSync(stateDirectory, { recursive: true }).join();
  await expect.poll(listFiles, { timeout: 50_000 }).toContain('main.log');
  abortController.abort(new Error('canceled'));
  await expect(runPromise).rejects.toThrow('canceled');
  expect(findProcesses(stateDirectory)).toEqual([]);
});

it('has declarations that need no other package', () => {
  const consumerFile = createTestCli().writeFile(
    'consumer.mts',
    `import { run } from '${distDirectory}/types/index.js';
    export const code: number | undefined = (await run('a')).node('b').exitCode;
    await run('a', { runtime: 'bare' });`,
  );
  const options = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext'];
  const { stdout } = spawnSync('npx', ['tsc', ...options, consumerFile], { encoding: 'utf8' });
  expect(stdout.trim().split('\n')).toEqual([expect.stringContaining(`'"bare"' is not assignable`)]);
});
