import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { replaySimulation } from '../replay/record-history.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';

const LOCAL_ENV = { TIPHYS_TARGET: 'local' };

it('explains a local run while it is running and after it is killed', async () => {
  const { writeFile, startRun, spawnCli, stateDirectory } = createCliHarness(LOCAL_ENV);
  const tasks = [
    { name: 'colored', template: 'colored' },
    { name: 'approval', template: 'approval', depends: 'colored.Failed' },
  ];
  const coloredTemplate = buildShellTemplate(
    'colored',
    String.raw`printf 'first\nred \033[31m\033]0;title\007alert\n'; exit 3`,
  );
  const templates = [
    { name: 'main', dag: { tasks } },
    coloredTemplate,
    { name: 'approval', suspend: { duration: '1h' } },
  ];
  const run = startRun(writeFile('wf.yaml', buildWorkflow({ templates })));
  const runWhy = (...args: string[]) => spawnCli('why', '@latest', ...args).result;
  // Only the history contains the deadline.
  const waitingPattern = /approval is waiting for `tiphys resume`, or until 20/;
  await expect.poll(async () => (await runWhy()).stdout, { timeout: 50_000 }).toMatch(waitingPattern);

  run.child.kill('SIGKILL');
  await run.result;
  expect(await runWhy()).toMatchObject({
    stdout: expect.stringMatching(waitingPattern),
    stderr: expect.stringContaining('tiphys attach'),
  });
  expect((await runWhy('colored', '--tail', '1')).stdout).toBe(
    '✖ colored failed: main: Error (exit code 3)\n  │ red alert\n',
  );

  const runsDirectory = path.join(stateDirectory, 'tiphys/runs');
  const runDirectory = path.join(runsDirectory, readdirSync(runsDirectory)[0]);
  rmSync(path.join(runDirectory, 'history.json'));
  writeFileSync(path.join(runDirectory, 'temporal.db'), 'not a database');
  rmSync(path.join(runDirectory, 'temporal.db-wal'), { force: true });
  expect(await runWhy()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('approval is waiting for `tiphys resume`\n'),
    stderr: expect.stringContaining('Using only the Workflow object'),
  });
});

it('replays a UTF-16 file from PowerShell, and reports a truncated file', async () => {
  const { spawnCli, stateDirectory } = createCliHarness(LOCAL_ENV);
  const text = JSON.stringify((await replaySimulation('container: {image: i}')).replayer.history);
  const file = path.join(stateDirectory, 'run.json');
  writeFileSync(file, `\ufeff${text}\r\n`, 'utf16le');
  expect(JSON.parse((await spawnCli('replay', file, '-o', 'json').result).stdout).status.phase).toBe('Succeeded');
  writeFileSync(file, text.slice(0, -20));
  expect(await spawnCli('replay', file).result).toEqual({
    code: 1,
    stdout: '',
    stderr: `tiphys: ${file} is truncated or corrupt: invalid JSON\n`,
  });
});
