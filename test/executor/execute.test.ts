import fs from 'node:fs';
import path from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { LOCAL_STORE_ENDPOINT } from '../../src/api/artifacts/location.ts';
import type { Outputs } from '../../src/api/index.ts';
import { ANNOTATION } from '../../src/api/labels.ts';
import { MAX_VALUE_BYTES } from '../../src/api/limits/maximums.ts';
import { TASK_RESULTS } from '../../src/api/resources.ts';
import { fetchTaskResultOutputs } from '../../src/controller/pods/task-results.ts';
import { runExecutorTask } from '../../src/executor/execute.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import {
  type CollectTask,
  type ExecutorTask,
  encodeTaskEnvVars,
  readTaskFromEnv,
  type TaskOutcome,
} from '../../src/pod/executor-contract.ts';
import { createPodPaths, startShim } from './support.ts';

type PodPaths = ReturnType<typeof createPodPaths>;

const repository = { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'bucket', key: 'run/pod' } };

afterEach(() => {
  vi.unstubAllEnvs();
  process.removeAllListeners('SIGTERM');
});

async function runTask(task: ExecutorTask, podPaths: PodPaths): Promise<TaskOutcome> {
  vi.stubEnv('TIPHYS_TASK_RESULT_FILE', path.join(podPaths.root, 'task-result'));
  vi.stubEnv('TIPHYS_LOCAL_STORE', path.join(podPaths.root, 'store'));
  const exitCode = await runExecutorTask(task, podPaths);
  const message = fs.readFileSync(podPaths.terminationLog);
  expect(message.length).toBeLessThanOrEqual(2048);
  const outcome: TaskOutcome = JSON.parse(message.toString());
  expect(exitCode).toBe(outcome.failure ? 64 : 0);
  return outcome;
}

function buildCollectTask(overrides: Partial<CollectTask>): CollectTask {
  const address = { namespace: 'team', nodeId: 'node', labels: {}, messageLimitBytes: 2048 };
  const archive = { repository, takesLogs: false };
  return {
    kind: 'collect',
    address,
    mainContainers: ['main'],
    paths: [],
    outputs: {},
    capturesResult: false,
    archive,
    ...overrides,
  };
}

/** Reads the outputs as the controller does, and asserts that each object is within etcd's size limit. */
async function readTaskResultOutputs(podPaths: PodPaths): Promise<Outputs | undefined> {
  const cluster = new ObjectStore();
  for (const line of fs.readFileSync(path.join(podPaths.root, 'task-result'), 'utf8').trimEnd().split('\n')) {
    expect(Buffer.byteLength(line)).toBeLessThan(MAX_VALUE_BYTES);
    await cluster.create(TASK_RESULTS, JSON.parse(line));
  }
  const metadata = { namespace: 'team', uid: '', annotations: { [ANNOTATION.nodeId]: 'node' } };
  return fetchTaskResultOutputs(cluster, { metadata }, true);
}

/** Runs `script` in the pod's root directory, which is the base of relative paths. */
async function runStep(script: string, overrides: Partial<CollectTask>, podPaths = createPodPaths()) {
  const { parameters = [], artifacts = [] } = overrides.outputs ?? {};
  const paths = [...parameters.map(({ valueFrom }) => valueFrom?.path), ...artifacts.map((artifact) => artifact.path)];
  const task = buildCollectTask({ paths: paths.map((file) => ({ path: file ?? '', onVolume: false })), ...overrides });
  const options = ['-o', '-l', ...task.paths.flatMap((entry) => ['-p', path.resolve(podPaths.root, entry.path)])];
  startShim(podPaths, options, ['sh', '-c', `cd ${podPaths.root}; ${script}`]);
  const outcome = await runTask(task, podPaths);
  const outputs = outcome.inTaskResult ? await readTaskResultOutputs(podPaths) : outcome.outputs;
  return { outcome, outputs, values: outputs?.parameters?.map(({ value }) => value), podPaths };
}

const buildParameter = (file: string, defaultValue?: string) => ({
  name: 'p',
  valueFrom: { path: file, default: defaultValue },
});

describe('collecting', () => {
  test('strips one newline from a result and a parameter, and uses a default only for a missing file', async () => {
    const parameters = [
      buildParameter("it's *"),
      buildParameter('empty', 'unused'),
      buildParameter('missing', 'fallback'),
      buildParameter('link'),
    ];
    const { outcome, values } = await runStep(
      `printf ' ž \\n\\n' | tee "it's *"; : >empty; ln -s "it's *" link; echo noise >&2`,
      { capturesResult: true, outputs: { parameters } },
    );
    expect(outcome.outputs?.result).toBe(' ž \n');
    expect(values).toEqual([' ž \n', '', 'fallback', ' ž \n']);
  });

  test('writes outputs that exceed the termination message to a task result', async () => {
    const { outcome, values } = await runStep('seq 100000 >p', { outputs: { parameters: [buildParameter('p')] } });
    expect(outcome).toEqual({ inTaskResult: true });
    expect(values).toEqual([Array.from({ length: 100_000 }, (_, index) => index + 1).join('\n')]);
  });

  test('reports a result and several parameters of exactly 1.5 MiB without truncation', async () => {
    const parameters = ['text', 'small', 'control'].map((file) => buildParameter(file));
    const { outputs, values } = await runStep(
      `(printf x; yes 日 | head -n 524287 | tr -d '\\n'; echo yz) | tee text; echo 1 >small; head -c ${MAX_VALUE_BYTES} /dev/zero >control`,
      { capturesResult: true, outputs: { parameters } },
    );
    const expectedText = `x${'日'.repeat(524_287)}yz`;
    expect(Buffer.byteLength(expectedText)).toBe(MAX_VALUE_BYTES);
    const expectedValues = [expectedText, expectedText, '1', '\0'.repeat(MAX_VALUE_BYTES)];
    expect([outputs?.result, ...(values ?? [])].map((value, index) => value === expectedValues[index])).toEqual([
      true,
      true,
      true,
      true,
    ]);
  });

  test('rejects a result and a parameter over 1.5 MiB by name, and reports the other outputs', async () => {
    const { outcome, values } = await runStep(`head -c ${MAX_VALUE_BYTES + 1} /dev/zero | tee p; echo 1 >small`, {
      capturesResult: true,
      outputs: { parameters: [buildParameter('p', 'unused'), buildParameter('small')] },
    });
    expect(outcome.failure?.phase).toBe('Error');
    expect(outcome.failure?.message).toMatch(
      /^outputs.result is 1572865 bytes, over the limit of 1.5 MiB.*; output parameter p is 1572865 bytes, over the limit/,
    );
    expect([outcome.outputs?.result, values]).toEqual([undefined, [undefined, '1']]);
  });

  test('also copies small outputs to a task result after SIGTERM', async () => {
    const podPaths = createPodPaths();
    await startShim(podPaths, ['-o'], ['echo', 'saved']).exitCode;
    const outcome = runTask(buildCollectTask({ capturesResult: true }), podPaths);
    process.listeners('SIGTERM').at(-1)?.('SIGTERM');
    expect((await outcome).outputs).toEqual({ result: 'saved' });
    expect(await readTaskResultOutputs(podPaths)).toEqual({ result: 'saved' });
  });

  test('names a missing output, and still saves the others and the log', async () => {
    const artifacts = [
      { name: 'missing', path: 'missing' },
      { name: 'spare', path: 'spare', optional: true },
      { name: 'here', path: 'here', archive: { none: {} } },
    ];
    const { outcome, podPaths } = await runStep('echo data | tee here', {
      outputs: { artifacts },
      archive: { repository, takesLogs: true },
    });
    expect(outcome.failure).toEqual({
      phase: 'Error',
      message: expect.stringMatching(/^artifact missing .*no such file/),
    });
    expect(outcome.mainUser).toBe(`${process.getuid?.()}:${process.getgid?.()}`);
    expect(outcome.outputs?.artifacts).toEqual([
      { ...artifacts[2], s3: { key: 'run/pod/here' } },
      { name: 'main-logs', s3: { key: 'run/pod/main.log' } },
    ]);
    for (const name of ['here', 'main.log']) {
      expect(fs.readFileSync(path.join(podPaths.root, 'store/bucket/run/pod', name), 'utf8')).toBe('data\n');
    }
  });

  test("reads a volume, but follows no symlink from it to the executor's credentials", async () => {
    const podPaths = createPodPaths();
    fs.mkdirSync(podPaths.secretsDir, { recursive: true });
    fs.writeFileSync(path.join(podPaths.secretsDir, 'key'), 'password');
    fs.symlinkSync(path.join(podPaths.secretsDir, 'key'), path.join(podPaths.mainMountsDir, 'link'));
    fs.writeFileSync(path.join(podPaths.mainMountsDir, 'plain'), 'value');
    const paths = ['/plain', '/link'].map((file) => ({ path: file, onVolume: true }));
    const parameters = paths.map((entry) => buildParameter(entry.path, 'fallback'));
    expect((await runStep('true', { paths, outputs: { parameters } }, podPaths)).values).toEqual(['value', 'fallback']);
  });

  test('reports the last line of progress', async () => {
    expect((await runStep('printf "1/4\\n3/4\\n" >var/run/argo/progress', {})).outcome.progress).toBe('3/4');
  });

  test('detects a killed shim, and reports its partial output', async () => {
    const podPaths = createPodPaths();
    const shim = startShim(podPaths, ['-o'], ['sh', '-c', 'echo partial']);
    await shim.exitCode;
    fs.rmSync(path.join(podPaths.runDir, 'ctr/main/exitcode'));
    fs.writeFileSync(path.join(podPaths.runDir, 'outputs/0'), 'hal');
    fs.writeFileSync(path.join(podPaths.runDir, 'outputs/0.errors'), '');
    const task = {
      capturesResult: true,
      paths: [{ path: '/p', onVolume: false }],
      outputs: { parameters: [buildParameter('/p')] },
    };
    const outcome = await runTask(buildCollectTask(task), podPaths);
    expect(outcome.outputs?.result).toBe('partial');
    expect(outcome.failure?.message).toContain('incomplete copy');
  });

  test('stops the other members of a container set after one fails', async () => {
    const podPaths = createPodPaths();
    const otherMember = startShim(podPaths, ['-n', 'other', '-s'], ['sleep', '600']);
    startShim(podPaths, ['-s'], ['false']);
    await runTask(buildCollectTask({ mainContainers: ['main', 'other'] }), podPaths);
    expect(await otherMember.exitCode).toBe(143);
  });
});

describe('preparing', () => {
  test('writes files and inputs, skips a missing optional input, and names a required one', async () => {
    const podPaths = createPodPaths();
    const buildInput = (name: string, fields: object) => ({
      source: { name, ...fields },
      destination: path.join(podPaths.root, name),
    });
    const artifacts = [
      buildInput('spare', { ...repository, optional: true }),
      buildInput('raw', { raw: { data: 'a$$b' } }),
      buildInput('needed', repository),
    ];
    const { failure } = await runTask(
      { kind: 'prepare', installsShim: false, files: { script: 'x' }, artifacts },
      podPaths,
    );
    expect(failure?.message).toMatch(/^artifact needed failed to load/);
    expect(fs.readFileSync(path.join(podPaths.root, 'raw'), 'utf8')).toBe('a$$b');
    expect(fs.statSync(path.join(podPaths.stagingDir, 'script')).mode & 0o100).toBeTruthy();
  });
});

test('round-trips a large task through variables that fit Linux limits and that a kubelet expands', () => {
  const task: ExecutorTask = {
    kind: 'prepare',
    installsShim: true,
    files: { script: '😀$(X)$$\u2028'.repeat(30_000) },
    artifacts: [],
  };
  const expandVariables = (value: string) =>
    value.replace(/\$(\$|\(X\))/g, (_, name) => (name === '$' ? '$' : 'expanded'));
  const variables = encodeTaskEnvVars(task).map(({ name, value }) => [
    name,
    expandVariables(Buffer.from(value).toString()),
  ]);
  expect(variables.filter(([, value]) => Buffer.byteLength(value) > 131_000)).toEqual([]);
  const environment = Object.fromEntries(variables);
  expect(readTaskFromEnv(environment)).toEqual(task);
  expect(environment).toEqual({});
});
