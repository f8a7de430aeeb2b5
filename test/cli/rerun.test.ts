// Tests `retry`, `skip`, `--only` and `--stub` of the built CLI on local runs.
import { writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';

const buildArguments = (name, value) => ({ parameters: [{ name, value }] });

function buildPipeline(transformScript) {
  const table = { name: 'table', path: '/tmp/table' };
  return buildWorkflow({
    templates: [
      {
        name: 'main',
        steps: [
          [{ name: 'extract', template: 'extract' }],
          [
            {
              name: 'transform',
              template: 'transform',
              arguments: {
                ...buildArguments('label', '{{steps.extract.outputs.result}}'),
                artifacts: [{ name: 'table', from: '{{steps.extract.outputs.artifacts.table}}' }],
              },
            },
          ],
        ],
      },
      {
        ...buildShellTemplate('extract', 'printf rows > /tmp/table; printf "{%sitem}}" "{"'),
        outputs: { artifacts: [table] },
      },
      {
        ...buildShellTemplate('transform', transformScript),
        inputs: { parameters: [{ name: 'label' }], artifacts: [table] },
      },
    ],
  });
}

const BROKEN_SCRIPT = 'echo broken; exit 3';
const FIXED_SCRIPT = 'echo "got $(cat /tmp/table) and {{inputs.parameters.label}}"';

function createLocalCli() {
  const cli = createCliHarness({ TIPHYS_TARGET: 'local' });
  return { ...cli, runCommand: (...args) => cli.spawnCli(...args).result };
}

describe('rerunning a local run', { timeout: 120_000 }, () => {
  it('runs one fixed step on its recorded inputs, and then retries the workflow from the failure', async () => {
    const { writeFile, runWorkflow, runCommand } = createLocalCli();
    expect((await runWorkflow(writeFile('broken.yaml', buildPipeline(BROKEN_SCRIPT)))).code).toBe(1);
    const historyFile = writeFile('history.json', (await runCommand('history', '@latest')).stdout);
    const { name } = JSON.parse((await runCommand('get', '@latest', '-o', 'json')).stdout).metadata;
    const fixedFile = writeFile('fixed.yaml', buildPipeline(FIXED_SCRIPT));

    const singleStepResult = await runWorkflow(fixedFile, '--only', 'transform', '--from', historyFile);
    expect(singleStepResult).toMatchObject({ code: 0, stdout: expect.stringContaining('got rows and {{item}}') });
    expect(singleStepResult.stdout).not.toContain('extract');

    const dryRunResult = await runCommand('retry', name, '--with', fixedFile, '--dry-run');
    expect(dryRunResult.stdout).toBe(
      `${name} would continue from these steps; 1 completed step is reused.\n  transform   failed\n`,
    );
    const retryResult = await runCommand('retry', name, '--with', fixedFile);
    expect(retryResult).toMatchObject({ code: 0, stdout: expect.stringContaining('got rows and {{item}}') });
    expect((await runCommand('logs', name)).stdout).not.toContain('broken');
    const { segments } = JSON.parse((await runCommand('history', name)).stdout);
    expect(segments[1].start.controls.repairs).toMatchObject([{ action: 'retry', note: `--with ${fixedFile}` }]);
  });

  it('reads the outputs of a stub from a file, and its artifact relative to that file', async () => {
    const { writeFile, runWorkflow, stateDirectory } = createLocalCli();
    writeFileSync(`${stateDirectory}/sample.csv`, 'a sample');
    const workflow = writeFile('pipeline.yaml', buildPipeline(FIXED_SCRIPT));
    const outputs = writeFile('outputs.json', '{"result": "a label", "artifacts": {"table": "sample.csv"}}');
    expect(await runWorkflow(workflow, '--stub', `extract=${outputs}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('got a sample and a label'),
    });
    expect((await runWorkflow(workflow, '--stub', 'extract')).stderr).toBe(
      'tiphys: invalid outputs for extract: no value for result, artifact "table"\n',
    );
    expect((await runWorkflow(workflow, '--stub', 'extrakt')).stderr).toContain('did you mean "extract"?');
  });

  it('retries and then skips a step of a running workflow, and records both requests in the history', async () => {
    const { writeFile, startRun, runCommand } = createLocalCli();
    const tasks = [
      { name: 'count', template: 'count' },
      {
        name: 'report',
        template: 'report',
        depends: 'count',
        arguments: buildArguments('rows', '{{tasks.count.outputs.parameters.rows}}'),
      },
      { name: 'gate', template: 'gate' },
    ];
    const templates = [
      { name: 'main', dag: { tasks } },
      {
        ...buildShellTemplate('count', 'exit 3'),
        outputs: { parameters: [{ name: 'rows', valueFrom: { path: '/tmp/rows' } }] },
      },
      {
        ...buildShellTemplate('report', 'echo "rows: {{inputs.parameters.rows}}"'),
        inputs: { parameters: [{ name: 'rows' }] },
      },
      { name: 'gate', suspend: {} },
    ];
    const activeRun = startRun(writeFile('pipeline.yaml', buildWorkflow({ templates })));
    const countFailures = async () =>
      (await runCommand('get', '@latest', '-o', 'json')).stdout.match(/exit code 3/g)?.length;
    await activeRun.waitForOutput('exit code 3');
    expect((await runCommand('retry', '@latest')).stderr).toContain('is still running');
    expect((await runCommand('retry', '@latest', '--node', 'count')).code).toBe(0);
    await expect.poll(countFailures, { timeout: 50_000, interval: 500 }).toBe(2);
    expect((await runCommand('skip', '@latest', 'count', '-p', 'rows=12')).code).toBe(0);
    await activeRun.waitForOutput('rows: 12');
    await runCommand('resume', '@latest');
    expect((await activeRun.result).code).toBe(0);

    const { segments } = JSON.parse((await runCommand('history', '@latest')).stdout);
    const controlsEvent = segments[0].batches
      .flatMap(({ events }) => events)
      .findLast(({ kind }) => kind === 'controls');
    expect(controlsEvent.controls.repairs.map(({ action }) => action)).toEqual(['retry', 'skip']);
  });
});
