import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from 'vitest';
import { buildShellTemplate, buildWorkflow, createCliHarness, findProcesses } from '../support/cli.ts';

describe('tiphys run', { timeout: 120_000 }, () => {
  it('accepts parameters, an entrypoint and supporting files, and prints only the Workflow with -o json', async () => {
    const { stateDirectory, writeFile, runWorkflow } = createCliHarness();
    const echoTemplate = buildShellTemplate('echo', 'echo "$0" "$WORD"; printf "\\033]0;title\\007\\033[2Jplain\\n"');
    const container = {
      ...echoTemplate.container,
      args: ['{{workflow.parameters.a}} {{workflow.parameters.b}}'],
      env: [{ name: 'WORD', valueFrom: { secretKeyRef: { name: 'words', key: 'word' } } }],
    };
    const libraryFile = writeFile(
      'library.yaml',
      {
        ...buildWorkflow({}),
        kind: 'WorkflowTemplate',
        metadata: { name: 'library' },
        spec: { templates: [{ ...echoTemplate, container }] },
      },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'words' }, stringData: { word: 'secret-value' } },
    );
    const workflow = buildWorkflow({
      executor: { serviceAccountName: 'only-on-the-cluster' },
      arguments: { parameters: [{ name: 'a' }, { name: 'b', value: 'default' }] },
      templates: [
        { name: 'main', resource: { action: 'get', manifest: 'kind: Pod' } },
        { name: 'other', steps: [[{ name: 'echo', templateRef: { name: 'library', template: 'echo' } }]] },
      ],
    });
    const flags = [
      '-p',
      'a=x=1',
      '--parameter-file',
      writeFile('values.yaml', { a: 'overridden', b: [2] }),
      '--entrypoint=other',
    ];
    const { code, stdout, stderr } = await runWorkflow(
      writeFile('workflow.yaml', workflow),
      libraryFile,
      ...flags,
      '-o',
      'json',
    );

    const { kind, status } = JSON.parse(stdout);
    expect([code, kind, status.phase, Object.keys(status.nodes).length]).toEqual([0, 'Workflow', 'Succeeded', 3]);
    expect(stderr).toContain('echo | x=1 [2] secret-value\necho | plain\n');
    expect(stdout).not.toContain('secret-value');
    const [runDirectory = ''] = readdirSync(`${stateDirectory}/tiphys/runs`).map(
      (name) => `${stateDirectory}/tiphys/runs/${name}`,
    );
    expect(statSync(runDirectory).mode & 0o777).toBe(0o700);
    expect([existsSync(`${runDirectory}/temporal.db`), existsSync(`${runDirectory}/scratch`)]).toEqual([true, false]);
    const [pod = ''] = readdirSync(`${runDirectory}/logs`);
    expect(readFileSync(path.join(runDirectory, 'logs', pod, 'main.log'), 'utf8')).toContain('\u001b[2Jplain');
  });

  it('runs two workflows concurrently, and exits 0 only on Succeeded', async () => {
    const { runWorkflow, stateDirectory } = createCliHarness();
    const [successResult, failureResult] = await Promise.all([
      runWorkflow('examples/exit-handler.yaml'),
      runWorkflow('examples/exit-handler.yaml', '-p', 'rows=-1'),
    ]);
    expect([successResult.code, failureResult.code]).toEqual([0, 1]);
    expect(failureResult.stdout).toContain('onExit.roll-back | rolled back');
    expect(findProcesses(stateDirectory)).toEqual([]);
  });

  describe('when interrupted', () => {
    const marker = `600.${process.pid}`;
    const buildSleepWorkflow = (onExit: string) =>
      buildWorkflow({
        onExit: 'exit',
        templates: [buildShellTemplate('main', `echo up; sleep ${marker}`), buildShellTemplate('exit', onExit)],
      });

    it('stops the steps at the first Ctrl-C, and runs the exit handler', async () => {
      const { writeFile, startRun, stateDirectory } = createCliHarness();
      const { child, waitForOutput, result } = startRun(
        writeFile('w.yaml', buildSleepWorkflow('echo cleaned')),
        '-o',
        'json',
      );
      await waitForOutput('| up');
      child.kill('SIGINT');
      const { code, stdout, stderr } = await result;
      expect([code, JSON.parse(stdout).status.phase]).toEqual([130, 'Failed']);
      expect(stderr).toContain('onExit | cleaned');
      expect([...findProcesses(marker), ...findProcesses(stateDirectory)]).toEqual([]);
    });

    it('kills the exit handler at the second Ctrl-C', async () => {
      const { writeFile, startRun, stateDirectory } = createCliHarness();
      const { child, waitForOutput, result } = startRun(
        writeFile('w.yaml', buildSleepWorkflow(`trap "" TERM; sleep 0.4; echo trapped; sleep ${marker}`)),
      );
      await waitForOutput('| up');
      child.kill('SIGINT');
      await waitForOutput('| trapped');
      child.kill('SIGINT');
      expect(await result).toMatchObject({ code: 130, stdout: expect.stringContaining('was interrupted') });
      expect([...findProcesses(marker), ...findProcesses(stateDirectory)]).toEqual([]);
    });

    it('leaves no process behind after SIGKILL', async () => {
      const { writeFile, startRun, stateDirectory } = createCliHarness();
      const { child, waitForOutput } = startRun(writeFile('w.yaml', buildSleepWorkflow('true')));
      await waitForOutput('| up');
      child.kill('SIGKILL');
      await expect
        .poll(() => [...findProcesses(marker), ...findProcesses(stateDirectory)], { timeout: 10_000 })
        .toEqual([]);
    });
  });

  it('rejects invalid input with its position and no stack trace, and starts nothing', async () => {
    const { writeFile, runWorkflow, stateDirectory } = createCliHarness();
    const { code, stdout, stderr } = await runWorkflow(writeFile('bad.yaml', 'kind: Workflow\nspec: [\n'));
    expect([code, stdout, existsSync(`${stateDirectory}/tiphys`)]).toEqual([1, '', false]);
    expect(stderr).toMatch(/^tiphys: the workflow cannot run\n.*bad\.yaml:\d+:\d+: error: invalid YAML[^\n]*\n$/);
  });

  it('runs no step when no runtime is available, and prints what to install', async () => {
    const { writeFile, runWorkflow } = createCliHarness({ TIPHYS_RUNTIME: 'docker' });
    const { code, stdout, stderr } = await runWorkflow(
      writeFile('w.yaml', buildWorkflow({ templates: [buildShellTemplate('main', 'echo ran')] })),
    );
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(/never run without one:\n {2}docker (is not installed|does not respond).*\nInstall /);
  });
});
