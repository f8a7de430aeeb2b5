// The fixture contains the task variables and shim arguments that release 0.1.0's controller wrote, and the termination
// messages that its executor wrote for them. After an upgrade, either side may be the older release.
import fs from 'node:fs';
import path from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import type { Template } from '../../src/api/index.ts';
import { runExecutorTask } from '../../src/executor/execute.ts';
import { buildBasePod, finalizePod } from '../../src/pod/build/build-pod.ts';
import { getPodSpec } from '../../src/pod/containers.ts';
import { isTaskVariable, readTaskFromEnv } from '../../src/pod/executor-contract.ts';
import { SHIM_COMMAND } from '../../src/pod/paths.ts';
import { buildPodRequest } from '../pod/support.ts';
import recordings from './fixtures/tasks-0.1.0.json' with { type: 'json' };
import { createPodPaths, startShim } from './support.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  process.removeAllListeners('SIGTERM');
});

const separatorIndex = recordings.collect.shimArgs.indexOf('--');
const shimOptions = recordings.collect.shimArgs.slice(0, separatorIndex);
const command = recordings.collect.shimArgs.slice(separatorIndex + 1);

test("runs 0.1.0's tasks, and writes the termination messages that 0.1.0 wrote", async () => {
  const podPaths = createPodPaths();
  const { root } = podPaths;
  vi.stubEnv('TIPHYS_LOCAL_STORE', path.join(root, 'store'));
  fs.mkdirSync(path.join(root, 'out'));

  async function expectRecordedOutcome({ env, exitCode, message }: typeof recordings.prepare): Promise<void> {
    const task = readTaskFromEnv({ TIPHYS_TASK_0: env.TIPHYS_TASK_0.replace('/argo/inputs', `${root}/argo/inputs`) });
    expect(task && (await runExecutorTask(task, podPaths))).toBe(exitCode);
    const expectedOutcome = JSON.parse(message);
    if (expectedOutcome.failure) expectedOutcome.failure.message = expect.any(String);
    // `mainUser` was added after 0.1.0, which ignores it.
    const { mainUser: _, ...outcome } = JSON.parse(fs.readFileSync(podPaths.terminationLog, 'utf8'));
    expect(outcome).toEqual(expectedOutcome);
  }

  await expectRecordedOutcome(recordings.prepare);
  expect(fs.readFileSync(path.join(root, 'argo/inputs/artifacts/input'), 'utf8')).toBe('$(literal)');
  const options = shimOptions.map((option) => option.replace(/^\/out/, `${root}/out`));
  startShim(podPaths, options, ['env', '-C', root, ...command]);
  await expectRecordedOutcome(recordings.collect);
  await expectRecordedOutcome(recordings.template);
  await expectRecordedOutcome(recordings.delete);
});

function buildContainers(template: Template) {
  const request = buildPodRequest(template, { podName: 'flow-1', capturesResult: true });
  const owner = { namespace: 'team', name: 'flow', uid: 'flow-uid' };
  const state = buildBasePod({ owner, request, config: {}, executorImage: 'executor', nowMs: 0 });
  return getPodSpec(finalizePod(state, new Map())).containers;
}

test('builds the collect task, template task and shim arguments that 0.1.0 built', () => {
  const collectTask = JSON.parse(recordings.collect.env.TIPHYS_TASK_0);
  const templateTask = JSON.parse(recordings.template.env.TIPHYS_TASK_0);
  const [waitContainer, mainContainer] = buildContainers({
    archiveLocation: collectTask.archive.location,
    container: { image: 'busybox', command },
    outputs: collectTask.outputs,
  });
  const [templateContainer] = buildContainers(templateTask.template);
  const tasks = [waitContainer, templateContainer].map((container) =>
    JSON.parse(container?.env?.find(isTaskVariable)?.value ?? ''),
  );
  // The limit depends on the number of containers in the pod.
  for (const task of [collectTask, templateTask]) task.address.messageLimitBytes = expect.any(Number);
  expect(tasks).toEqual([collectTask, templateTask]);
  expect(mainContainer?.command).toEqual([...SHIM_COMMAND, ...recordings.collect.shimArgs]);
});
