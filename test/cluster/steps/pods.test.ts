import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import type { PodReport, PodRequest } from '../../../src/api/attempt.ts';
import type { Watch } from '../../../src/api/cluster.ts';
import type { ControllerConfig } from '../../../src/api/config.ts';
import type { Pod, Template } from '../../../src/api/index.ts';
import { MAX_VALUE_BYTES } from '../../../src/api/limits/maximums.ts';
import { PODS } from '../../../src/api/resources.ts';
import { PodRunner } from '../../../src/controller/pods/pod-runner.ts';
import { startProgressRelay } from '../../../src/controller/pods/progress-relay.ts';
import { trimPod } from '../../../src/pod/status/trim-pod.ts';
import { buildPodRequest, buildShellContainer } from '../../pod/support.ts';
import { api, cluster, createNamespace, environment, generateUniqueName, getNode } from '../../support/cluster.ts';

/** The instance ID makes the shared controller ignore these pods. */
const instanceID = generateUniqueName('by-hand');
const testNamespace = await createNamespace({ instanceID });
const namespace = testNamespace.name;
const readLog = (pod: string) =>
  api.requestText({ method: 'GET', path: `/api/v1/namespaces/${namespace}/pods/${pod}/log?container=main` });

const FINAL_PHASE_PATTERN = /Succeeded|Failed|Error/;
const POLL_OPTIONS = { timeout: 100_000, interval: 50 };
const pods = new Map<string, Pod>();
let owner: { namespace: string; name: string; uid: string };
let watch: Watch;
let podCount = 0;

function createRunner(config: ControllerConfig = {}): PodRunner {
  return new PodRunner({
    cluster,
    getConfig: () => ({ instanceID, ...config }),
    executorImage: environment.executorImage,
  });
}

/** Launches a step. Its reports are computed from the pod watch, as in the controller. */
async function startStep(template: Template, overrides: Partial<PodRequest> = {}, config: ControllerConfig = {}) {
  const runner = createRunner(config);
  const request = buildPodRequest(template, { podName: `step-${podCount++}`, ...overrides });
  const key = { namespace, name: request.podName };
  const launch = await runner.launchPod(owner, request);
  if (launch.kind !== 'created') throw new Error(JSON.stringify(launch));
  const getPod = () => pods.get(key.name) as Pod;
  const waitForReport = (predicate: (report: PodReport) => unknown) =>
    vi.waitFor(async () => {
      const report = await runner.getPodReport(getPod());
      if (!predicate(report)) throw new Error(`unexpected pod report: ${JSON.stringify(report)}`);
      return report;
    }, POLL_OPTIONS);
  const waitForLog = async (text: string) => {
    await waitForReport(({ phase }) => phase !== 'Pending');
    await vi.waitUntil(async () => (await readLog(key.name)).includes(text), { ...POLL_OPTIONS, interval: 500 });
  };
  return {
    runner,
    request,
    key,
    getPod,
    waitForReport,
    waitForLog,
    waitForCompletion: () => waitForReport(({ phase }) => FINAL_PHASE_PATTERN.test(phase)),
  };
}

const runStep = async (...step: Parameters<typeof startStep>) => (await startStep(...step)).waitForCompletion();

beforeAll(async () => {
  const name = await testNamespace.submit({ spec: {} });
  owner = { namespace, name, uid: (await testNamespace.getWorkflow(name)).metadata.uid ?? '' };
  watch = cluster.watch(
    PODS,
    { namespace },
    { onChange: (pod) => pods.set(pod.metadata.name ?? '', trimPod(pod)), onRemove() {} },
  );
  await watch.synced;
});

afterAll(async () => {
  watch.stop();
  await Promise.all([...pods.values()].map((pod) => createRunner().releasePod(pod)));
  await testNamespace.delete();
});

describe.concurrent('steps on a kubelet', { timeout: 120_000 }, () => {
  test('a command without the shim does not run as PID 1, and a missing one exits 64', async ({ expect }) => {
    const [signalledReport, missingReport] = await Promise.all([
      runStep({ script: { image: 'busybox', command: ['sh'], source: 'touch /var/run/argo/x && kill $$; sleep 9' } }),
      runStep({ container: { image: 'busybox', command: ['no-such-program'] } }),
    ]);
    expect(signalledReport).toMatchObject({ phase: 'Failed', message: 'main: Error (exit code 143)' });
    expect(missingReport).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('no-such-program'),
      outputs: { exitCode: '64' },
    });
  });

  test.for(['postStart', 'initContainer'] as const)(
    'collects the outputs of an unlisted UID on a read-only root (shimDelivery: %s)',
    async (shimDelivery, { expect }) => {
      const report = await runStep(
        {
          securityContext: { runAsUser: 1234 },
          volumes: [{ name: 'work', emptyDir: {} }],
          container: {
            ...buildShellContainer('umask; echo value >/work/p; chmod 600 /work/p'),
            securityContext: { runAsUser: 4321, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
            volumeMounts: [{ name: 'work', mountPath: '/work' }],
          },
          outputs: { parameters: [{ name: 'p', valueFrom: { path: '/work/p' } }] },
        },
        { capturesResult: true },
        { shimDelivery },
      );
      expect(report).toMatchObject({
        phase: 'Succeeded',
        outputs: { result: '0000', parameters: [{ value: 'value' }] },
      });
    },
  );

  test('a 300 KB script gets a 140 KB argument, and its 200 KB result is not truncated', async ({ expect }) => {
    const source = `# ${'$$'.repeat(150_000)}\nwc -c <$0; wc -c <\${1#@}; yes | head -c 200000`;
    const script = { image: 'busybox', command: ['sh', '-c', 'sh "$1" "$0"'], args: ['x'.repeat(140_000)], source };
    const report = await runStep({ script }, { capturesResult: true });
    expect(report.outputs?.result).toBe(`${source.length}\n140000\n${'y\n'.repeat(100_000).trimEnd()}`);
  });

  test('values of 1.5 MiB are passed untruncated as a script and as arguments, and return as outputs', async ({
    expect,
  }) => {
    const [sourceValue = '', ...args] = [0, 1, 2].map(() =>
      `$$${randomBytes(MAX_VALUE_BYTES).toString('base64')}`.slice(0, MAX_VALUE_BYTES),
    );
    const source = `cat <<'END'\n${sourceValue}\nEND\ncp "\${1#@}" /tmp/0; cp "\${2#@}" /tmp/1`;
    const script = { image: 'busybox', command: ['sh', '-c', 'sh "$2" "$0" "$1"'], args, source };
    const parameters = Array.from({ length: 2 }, (_, index) => ({
      name: `p${index}`,
      valueFrom: { path: `/tmp/${index % 2}` },
    }));
    const executor = { resources: { limits: { memory: '128Mi' } } };
    const { phase, message, outputs } = await runStep(
      { script, outputs: { parameters } },
      { capturesResult: true },
      { executor },
    );
    expect({ phase, message }).toEqual({ phase: 'Succeeded' });
    const findValueIndex = (value?: string) => [...args, sourceValue].indexOf(value ?? '');
    expect(findValueIndex(outputs?.result)).toBe(2);
    expect(outputs?.parameters?.map(({ value }) => findValueIndex(value))).toEqual(
      parameters.map((_, index) => index % 2),
    );
  });

  // The registry is on the cluster's own loopback, which only the shared controller can reach.
  test("an image's entrypoint comes from its registry", async ({ expect, onTestFinished }) => {
    const controllerNamespace = await createNamespace();
    onTestFinished(() => controllerNamespace.delete());
    const container = { image: '127.0.0.1:5000/argoproj/argosay:v2', args: ['echo', 'found', '/tmp/p'] };
    const outputs = { parameters: [{ name: 'p', valueFrom: { path: '/tmp/p' } }] };
    const name = await controllerNamespace.submit({
      spec: { entrypoint: 'main', templates: [{ name: 'main', container, outputs }] },
    });
    const workflow = await controllerNamespace.waitForCompletion(name, POLL_OPTIONS.timeout);
    expect(getNode(workflow, name).outputs?.parameters).toMatchObject([{ value: 'found' }]);
  });

  test("the executor's ssh runs as a user that its image does not list", async ({ expect }) => {
    await testNamespace.submit({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'ssh' },
      stringData: { key: 'none' },
    });
    // No server listens in the pod, so "Connection refused" shows that ssh started.
    const git = { repo: 'ssh://git@127.0.0.1/repo', sshPrivateKeySecret: { name: 'ssh', key: 'key' } };
    const inputs = { artifacts: [{ name: 'code', path: '/code', git }] };
    const step = await startStep({
      container: buildShellContainer('true'),
      inputs,
      securityContext: { runAsUser: 1234 },
    });
    expect(await step.waitForCompletion()).toMatchObject({
      phase: 'Error',
      message: expect.stringContaining('Connection refused'),
    });
  });

  test('a sidecar that ignores SIGTERM is killed, and does not change the result', async ({ expect }) => {
    const sidecars = [{ name: 'side', ...buildShellContainer('trap "" TERM; touch /var/run/argo/up; sleep 600') }];
    const container = buildShellContainer('until [ -e /var/run/argo/up ]; do sleep 0.1; done');
    const report = await runStep({ container, sidecars, podSpecPatch: 'terminationGracePeriodSeconds: 1' });
    expect(report.phase).toBe('Succeeded');
  });

  test('a failed init container fails a container set and each of its containers', async ({ expect }) => {
    const containers = [
      { name: 'a', ...buildShellContainer('true') },
      { name: 'b', ...buildShellContainer('true'), dependencies: ['a'] },
    ];
    expect(
      await runStep({
        containerSet: { containers },
        initContainers: [{ name: 'setup', ...buildShellContainer('exit 8') }],
      }),
    ).toMatchObject({
      phase: 'Failed',
      message: 'setup: Error (exit code 8)',
      containers: { a: { phase: 'Failed' }, b: { phase: 'Failed' } },
    });
  });

  test('a step that runs out of memory fails, and keeps its earlier output', async ({ expect }) => {
    const container = {
      ...buildShellContainer('echo before; sleep 2; exec tail /dev/zero'),
      resources: { limits: { memory: '32Mi' } },
    };
    expect(await runStep({ container }, { capturesResult: true })).toMatchObject({
      phase: 'Failed',
      outputs: { exitCode: '137', result: 'before' },
    });
  });

  test.for([false, true])(
    'stopping sends SIGTERM to the process group once (outputs: %s)',
    async (capturesResult, { expect }) => {
      const step = await startStep(
        { container: buildShellContainer('trap "echo cleanup; sleep 1; exit 0" TERM; echo started; sleep 600') },
        { capturesResult },
      );
      await step.waitForLog('started');
      await step.runner.stopPod(step.getPod());
      await step.runner.stopPod(step.getPod());
      const report = await step.waitForCompletion();
      expect(report).toMatchObject({ phase: 'Failed', outputs: { exitCode: '0' } });
      expect((await readLog(step.key.name)).match(/cleanup/g)).toHaveLength(1);
      expect(report.outputs?.result).toBe(capturesResult ? 'started\ncleanup' : undefined);
    },
  );

  test.for([
    [{ container: buildShellContainer('true'), nodeSelector: { nowhere: 'true' } }, 'Unschedulable'],
    [{ container: { ...buildShellContainer('true'), image: 'missing' } }, 'ImagePull'],
  ] as const)(
    'a pod that cannot start reports the reason, and can be stopped',
    async ([template, reason], { expect }) => {
      const step = await startStep(template, { capturesResult: true });
      await step.waitForReport(({ phase, message }) => phase === 'Pending' && message?.includes(reason));
      await step.runner.stopPod(step.getPod());
      expect(await step.waitForCompletion()).toEqual(
        expect.objectContaining({ phase: 'Failed', message: 'pod stopped' }),
      );
    },
  );

  test('a deadline fails a step, even one that exits 0 when signalled', async ({ expect }) => {
    const report = await runStep({
      container: buildShellContainer('trap "exit 0" TERM; sleep 600'),
      activeDeadlineSeconds: 5,
    });
    expect(report).toMatchObject({ phase: 'Failed', message: expect.stringContaining('deadline') });
  });

  test('a deleted pod is reported as lost, also to a new runner, even if its program exits 0', async ({ expect }) => {
    const step = await startStep({
      container: buildShellContainer('trap "sleep 1; exit 0" TERM; echo started; sleep 600'),
    });
    await step.waitForLog('started');
    await cluster.delete(PODS, step.key);
    const lostReport = { phase: 'Error', message: 'pod deleted', lost: true };
    expect(await step.waitForCompletion()).toMatchObject(lostReport);
    await vi.waitUntil(() => step.getPod().metadata.deletionGracePeriodSeconds === 0, POLL_OPTIONS);
    expect(await createRunner().getPodReport(step.getPod())).toMatchObject(lostReport);
    expect(await step.runner.launchPod(owner, step.request)).toMatchObject({ kind: 'adopted' });
    await step.runner.releasePod(step.getPod());
    await vi.waitUntil(async () => !(await cluster.get(PODS, step.key)), POLL_OPTIONS);
  });

  test('a pod that is deleted after completion keeps its result', async ({ expect }) => {
    const step = await startStep({ container: buildShellContainer('true') });
    await vi.waitUntil(() => step.getPod()?.status?.phase === 'Succeeded', POLL_OPTIONS);
    await cluster.delete(PODS, step.key);
    await vi.waitUntil(() => step.getPod().metadata.deletionTimestamp, POLL_OPTIONS);
    expect((await step.waitForCompletion()).phase).toBe('Succeeded');
  });

  test('progress arrives while a step runs', async ({ expect, onTestFinished }) => {
    const progressRelay = startProgressRelay(cluster, { namespace });
    onTestFinished(() => progressRelay.stop());
    const step = await startStep({ container: buildShellContainer('echo 1/3 >$ARGO_PROGRESS_FILE; sleep 600') });
    expect(await step.waitForReport(({ phase, progress }) => phase !== 'Pending' && progress)).toMatchObject({
      phase: 'Running',
      progress: '1/3',
    });
  });

  test('a pod whose node is unreachable fails when its grace period has passed', async ({ expect }) => {
    const step = await startStep({
      container: buildShellContainer('true'),
      podSpecPatch: '{nodeName: dead, terminationGracePeriodSeconds: 1}',
    });
    await step.waitForReport(({ phase }) => phase === 'Pending');
    await cluster.delete(PODS, step.key);
    await vi.waitUntil(() => step.getPod().metadata.deletionTimestamp, POLL_OPTIONS);
    const { resourceVersion } = step.getPod().metadata;
    await step.runner.getPodReport(step.getPod());
    await vi.waitUntil(() => step.getPod().metadata.resourceVersion !== resourceVersion, POLL_OPTIONS);
    expect(await step.runner.getPodReport(step.getPod())).toMatchObject({ phase: 'Error', lost: true });
  });

  test('a daemon reports its IP, and releasing it stops it', async ({ expect }) => {
    const step = await startStep({ container: buildShellContainer('sleep 600'), daemon: true });
    expect((await step.waitForReport(({ daemonIp }) => daemonIp)).phase).toBe('Running');
    await step.runner.releasePod(step.getPod());
    await vi.waitUntil(() => step.getPod().status?.phase === 'Failed', POLL_OPTIONS);
    expect(step.getPod().metadata.finalizers).toBeUndefined();
  });

  test('a launch adopts its own pod only, and rejects an invalid one', async ({ expect }) => {
    const { runner, request, key, getPod, waitForCompletion } = await startStep({
      container: buildShellContainer('true'),
    });
    await waitForCompletion();
    expect(await runner.launchPod(owner, request)).toEqual({ kind: 'adopted', uid: getPod().metadata.uid });
    expect(await runner.launchPod({ ...owner, uid: 'another' }, request)).toMatchObject({ kind: 'waiting' });
    await runner.releasePod({ ...getPod(), metadata: { ...getPod().metadata, uid: 'an-earlier-pod' } });
    expect((await cluster.get(PODS, key))?.metadata.finalizers).toHaveLength(1);
    expect(await runner.launchPod(owner, buildPodRequest({ container: { image: '' } }))).toMatchObject({
      kind: 'rejected',
      message: expect.stringContaining('image: Required value'),
    });
  });
});
