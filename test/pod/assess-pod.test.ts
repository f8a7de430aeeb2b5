import { describe, expect, test } from 'vitest';
import type { ContainerState, ContainerStatus, Pod, PodStatus } from '../../src/api/index.ts';
import type { PodLayout } from '../../src/pod/layout.ts';
import { assessPodStatus } from '../../src/pod/status/assess-pod.ts';
import { trimPod } from '../../src/pod/status/trim-pod.ts';

const START_MS = Date.parse('2026-01-01T00:00:00Z');
const formatTime = (seconds: number) => new Date(START_MS + seconds * 1000).toISOString();
const RUNNING_STATE = { running: {} };
const buildWaitState = (reason: string, message?: string) => ({ waiting: { reason, message } });
const buildExitState = (exitCode: number, overrides: object = {}): ContainerState => ({
  terminated: {
    exitCode,
    reason: exitCode ? 'Error' : 'Completed',
    startedAt: formatTime(0),
    finishedAt: formatTime(100),
    ...overrides,
  },
});
const buildOutcomeState = (outcome: object, exitCode = 0) =>
  buildExitState(exitCode, { message: JSON.stringify(outcome) });

interface PodOverrides {
  init?: Record<string, ContainerState>;
  status?: PodStatus;
  metadata?: Pod['metadata'];
  spec?: object;
  layout?: PodLayout;
  nowSeconds?: number;
}

/** Assesses the trimmed pod, as the controller does. */
function assessPod(
  states: Record<string, ContainerState>,
  { init: initStates = {}, layout = {}, ...overrides }: PodOverrides = {},
) {
  const buildContainers = (statesByName: object) => Object.keys(statesByName).map((name) => ({ name }));
  const buildStatuses = (statesByName: Record<string, ContainerState>) =>
    Object.entries(statesByName).map(
      ([name, state]) => ({ name, state, ready: 'running' in state }) as ContainerStatus,
    );
  const pod: Pod = {
    metadata: {
      ...overrides.metadata,
      annotations: { 'tiphys.io/layout': JSON.stringify(layout), ...overrides.metadata?.annotations },
    },
    spec: {
      nodeName: 'node',
      containers: buildContainers(states),
      initContainers: buildContainers(initStates),
      ...overrides.spec,
    },
    status: {
      phase: 'Running',
      startTime: formatTime(0),
      containerStatuses: buildStatuses(states),
      initContainerStatuses: buildStatuses(initStates),
      ...overrides.status,
    },
  };
  return assessPodStatus(trimPod(pod), START_MS + (overrides.nowSeconds ?? 101) * 1000);
}

const getReport = (...args: Parameters<typeof assessPod>) => assessPod(...args).report;
const FAILED_POD = { status: { phase: 'Failed' } };

describe('a step that is not interrupted', () => {
  test('succeeds with its outputs when its containers exit, before the pod phase changes', () => {
    expect(getReport({ wait: RUNNING_STATE, main: buildExitState(0) })).toEqual({
      phase: 'Running',
      hostNodeName: 'node',
    });
    expect(
      getReport({ wait: buildOutcomeState({ outputs: { result: '4' }, progress: '2/2' }), main: buildExitState(0) }),
    ).toEqual({
      phase: 'Succeeded',
      hostNodeName: 'node',
      progress: '2/2',
      outputs: { result: '4', exitCode: '0' },
      resourcesDuration: { cpu: 20, memory: 200 },
    });
  });

  test('fails only once the pod phase is final, since that reports an eviction', () => {
    const mainState = buildExitState(3, { message: 'disk is full' });
    expect(getReport({ main: mainState }).phase).toBe('Running');
    expect(getReport({ main: mainState }, FAILED_POD)).toMatchObject({
      phase: 'Failed',
      message: 'main: Error (exit code 3): disk is full',
    });
  });

  test('does not wait for an injected container', () => {
    expect(getReport({ main: buildExitState(0), proxy: RUNNING_STATE }).phase).toBe('Succeeded');
    expect(getReport({ main: buildExitState(1), proxy: RUNNING_STATE }).phase).toBe('Failed');
  });

  test('is an Error if the executor failed, unless its command also failed', () => {
    const waitState = buildOutcomeState({ failure: { phase: 'Error', message: 'no such file' } }, 64);
    expect(getReport({ wait: waitState, main: buildExitState(0) }, FAILED_POD)).toMatchObject({
      phase: 'Error',
      message: 'wait: Error (exit code 64): no such file',
    });
    expect(getReport({ wait: waitState, main: buildExitState(2) }, FAILED_POD).message).toBe(
      'main: Error (exit code 2)',
    );
  });

  test('never succeeds with a truncated termination message', () => {
    const waitState = buildExitState(0, { message: '{"outputs":{"result":"abc' });
    expect(getReport({ wait: waitState, main: buildExitState(0) }, { status: { phase: 'Succeeded' } }).phase).toBe(
      'Error',
    );
  });

  test('requests a task result only if the termination message refers to one, or is missing', () => {
    const getTaskResult = (waitState: ContainerState) =>
      assessPod({ wait: waitState, main: buildExitState(0) }).taskResult;
    expect(
      [buildOutcomeState({}), buildOutcomeState({ inTaskResult: true }), buildExitState(0)].map(getTaskResult),
    ).toEqual([undefined, 'required', 'possible']);
  });

  test.each([
    [RUNNING_STATE, 'Running'],
    [buildExitState(143), 'Succeeded'],
    [buildExitState(137), 'Succeeded'],
    [buildExitState(9), 'Failed'],
  ])('with a sidecar in state %j is %s', (sidecar, phase) => {
    const status = { phase: sidecar === RUNNING_STATE ? 'Running' : 'Failed' };
    expect(
      getReport(
        { wait: buildOutcomeState({}), main: buildExitState(0), side: sidecar },
        { status, layout: { sidecars: ['side'] } },
      ).phase,
    ).toBe(phase);
  });

  test('fails if it is a daemon, which has an address only while it is ready', () => {
    const daemon = { layout: { daemon: true } as const, status: { podIP: '10.0.0.1' } };
    expect(getReport({ main: RUNNING_STATE }, daemon)).toMatchObject({ phase: 'Running', daemonIp: '10.0.0.1' });
    expect(getReport({ main: buildWaitState('ContainerCreating') }, daemon).daemonIp).toBeUndefined();
    expect(getReport({ main: buildExitState(0) }, { ...daemon, status: { phase: 'Succeeded' } }).phase).toBe('Failed');
  });

  test('counts resources in their own units, requests before limits', () => {
    const resources = {
      requests: { cpu: '1500m', memory: '1Gi' },
      limits: { cpu: 4, 'example.com/gpu': '2e0', 'ephemeral-storage': '5Gi' },
    };
    expect(
      getReport({ main: buildExitState(0) }, { spec: { containers: [{ name: 'main', resources }] } }).resourcesDuration,
    ).toEqual({
      cpu: 150,
      memory: 1024,
      'example.com/gpu': 200,
      'ephemeral-storage': 50,
    });
  });
});

describe('a pod whose containers never start', () => {
  const waitingStates = {
    wait: buildWaitState('PodInitializing'),
    a: buildWaitState('PodInitializing'),
    b: buildWaitState('PodInitializing'),
  };
  const layout = { members: ['a', 'b'] };

  test.each<[string, PodOverrides, string, string]>([
    ["the user's init container", { init: { setup: buildExitState(8) } }, 'Failed', 'setup: Error (exit code 8)'],
    [
      "the executor's init container",
      { init: { init: buildOutcomeState({ failure: { phase: 'Error', message: 'no key' } }, 64) } },
      'Error',
      'no key',
    ],
    [
      'an image with no valid name',
      { init: { setup: buildWaitState('InvalidImageName', 'bad') } },
      'Error',
      'InvalidImageName',
    ],
    [
      'a kubelet admission failure',
      { status: { phase: 'Failed', reason: 'OutOfcpu', message: 'full', containerStatuses: [] } },
      'Error',
      'full',
    ],
    ['its deadline', { status: { phase: 'Failed', reason: 'DeadlineExceeded', message: 'late' } }, 'Failed', 'late'],
    ['no stated cause', FAILED_POD, 'Error', 'Pod failed before wait container starts'],
  ])('completes with all of its members for %s', (_, overrides, phase, message) => {
    const report = getReport(waitingStates, { ...overrides, layout });
    const failedMember = { phase: expect.stringMatching(/Failed|Error/) };
    expect(report).toMatchObject({
      phase,
      message: expect.stringContaining(message),
      containers: { a: failedMember, b: failedMember },
    });
  });

  test('completes a failed container set although the image of a member cannot be pulled', () => {
    const states = { wait: buildOutcomeState({}), a: buildExitState(5), b: buildWaitState('ImagePullBackOff') };
    expect(getReport(states, { layout })).toMatchObject({
      message: 'a: Error (exit code 5)',
      containers: { b: { phase: 'Failed' } },
    });
    expect(getReport({ ...states, a: buildExitState(0) }, { layout }).phase).toBe('Pending');
  });

  test('fails the dependent of a member that was OOM-killed', () => {
    const readPhase = (reason: string) =>
      getReport(
        { wait: buildOutcomeState({}), a: buildExitState(137, { reason }), b: buildExitState(64) },
        { ...FAILED_POD, layout },
      ).containers?.b?.phase;
    expect(['OOMKilled', 'Error'].map(readPhase)).toEqual(['Failed', 'Error']);
  });

  test('is pending with the most specific reason', () => {
    const initStates = { setup: buildWaitState('ImagePullBackOff', 'no such image') };
    expect(getReport(waitingStates, { layout, init: initStates })).toMatchObject({
      phase: 'Pending',
      message: 'ImagePullBackOff: no such image',
    });
  });

  test("can be retried if only the executor's image was missing", () => {
    const mainState = buildExitState(128, {
      reason: 'StartError',
      message: 'exec: "/var/run/argo/tiphys/busybox": no such file',
    });
    expect(getReport({ wait: buildWaitState('ErrImagePull', 'timeout'), main: mainState })).toMatchObject({
      phase: 'Error',
      lost: true,
      message: expect.stringContaining('ErrImagePull: timeout'),
    });
    const getPreStartFailure = (layout: PodLayout) =>
      getReport({ wait: buildWaitState('ErrImagePull'), main: mainState }, { layout }).falseStart;
    expect(getPreStartFailure({ shimByHook: true })).toMatchObject({ isShimMissing: true });
    // An older pod may have run the user's init containers.
    expect(getPreStartFailure({})).toBeUndefined();
  });
});

describe('an interrupted pod', () => {
  const conditions = [
    { type: 'DisruptionTarget', status: 'True', reason: 'PreemptionByScheduler', message: 'making room' },
  ];
  const buildDeletion = (requestedAtSeconds: number, graceSeconds = 30) => ({
    deletionTimestamp: formatTime(requestedAtSeconds + graceSeconds),
    deletionGracePeriodSeconds: graceSeconds,
  });

  test.each<[PodOverrides, string]>([
    [{ status: { phase: 'Failed', reason: 'Terminated', message: 'node shutdown' } }, 'node shutdown'],
    [{ status: { phase: 'Failed', reason: 'Evicted', message: 'low on memory', conditions } }, 'low on memory'],
    [{ status: { phase: 'Failed', conditions } }, 'PreemptionByScheduler: making room'],
    [{ status: { conditions }, metadata: buildDeletion(99) }, 'PreemptionByScheduler: making room'],
    [{ metadata: buildDeletion(100) }, 'pod deleted'],
    [{ status: { phase: 'Succeeded' }, metadata: buildDeletion(102, 0) }, 'pod deleted'],
  ])('is lost regardless of its exit code: %j', (overrides, message) => {
    for (const code of [0, 1, 143])
      expect(getReport({ main: buildExitState(code) }, overrides)).toMatchObject({
        phase: 'Error',
        lost: true,
        message,
      });
  });

  test.each<PodOverrides>([
    { metadata: buildDeletion(101) },
    { metadata: buildDeletion(200, 0), status: { phase: 'Succeeded' } },
    { metadata: { ...buildDeletion(100, 0), generation: 2 }, status: { phase: 'Succeeded', observedGeneration: 1 } },
  ])('retains a result that preceded the interruption: %j', (overrides) => {
    expect(getReport({ main: buildExitState(0) }, overrides).phase).toBe('Succeeded');
  });

  test('is Running until it is force-deleted or its grace period expires', () => {
    expect(getReport({ main: RUNNING_STATE }, { status: { conditions } }).phase).toBe('Running');
    const assessment = assessPod({ main: RUNNING_STATE }, { metadata: buildDeletion(100) });
    expect(assessment).toMatchObject({ report: { phase: 'Running' }, expiresAtMs: START_MS + 135_000 });
    expect(getReport({ main: RUNNING_STATE }, { metadata: buildDeletion(100), nowSeconds: 135 }).lost).toBe(true);
    expect(getReport({ main: RUNNING_STATE }, { metadata: buildDeletion(100, 0) }).lost).toBe(true);
  });

  test.for([
    ['the controller stops it', { 'tiphys.io/stopped-at': formatTime(100) }, 1],
    ['its deadline passes', {}, 100],
  ] as const)(
    "reports its outputs when %s, though the phase precedes its containers' termination",
    ([_, annotations, deadline]) => {
      const status = { phase: 'Failed', reason: 'DeadlineExceeded', message: 'late' };
      const overrides = { metadata: { annotations }, spec: { activeDeadlineSeconds: deadline }, status };
      const runningStates = { wait: RUNNING_STATE, main: RUNNING_STATE };
      expect(assessPod(runningStates, overrides)).toMatchObject({
        report: { phase: 'Running' },
        expiresAtMs: START_MS + 140_000,
      });
      expect(getReport(runningStates, { ...overrides, nowSeconds: 140 }).phase).toBe('Failed');
      const outputs = { artifacts: [{ name: 'f' }] };
      expect(getReport({ wait: buildOutcomeState({ outputs }), main: buildExitState(143) }, overrides)).toMatchObject({
        phase: 'Failed',
        outputs,
      });
    },
  );

  test.for<[string, PodOverrides]>([
    ['the kubelet', { status: { reason: 'Evicted', message: 'low on memory' } }],
    ['the API', { metadata: buildDeletion(105) }],
  ])(
    "reports its outputs after an eviction by %s, though the phase precedes its containers' termination",
    ([_, cause]) => {
      const status = {
        ...cause.status,
        phase: 'Failed',
        conditions: conditions.map((condition) => ({ ...condition, lastTransitionTime: formatTime(100) })),
      };
      const overrides = { ...cause, status };
      const runningStates = { wait: RUNNING_STATE, main: RUNNING_STATE };
      expect(assessPod(runningStates, overrides)).toMatchObject({
        report: { phase: 'Running' },
        expiresAtMs: START_MS + 140_000,
      });
      expect(assessPod(runningStates, { ...overrides, nowSeconds: 140 })).toMatchObject({
        report: { lost: true },
        taskResult: 'possible',
      });
      const outputs = { result: 'saved' };
      expect(
        getReport(
          { wait: buildOutcomeState({ outputs }), main: buildExitState(143) },
          { ...overrides, nowSeconds: 106 },
        ),
      ).toMatchObject({
        outputs,
      });
    },
  );

  test('is not lost if the controller stopped it, and completes even if its node is unreachable', () => {
    const metadata = { annotations: { 'tiphys.io/stopped-at': formatTime(100) } };
    expect(getReport({ main: RUNNING_STATE }, { metadata }).phase).toBe('Running');
    expect(getReport({ main: RUNNING_STATE }, { metadata, nowSeconds: 200 })).toMatchObject({ phase: 'Failed' });
    expect(
      getReport({ main: buildExitState(143) }, { metadata: { ...metadata, ...buildDeletion(100) } }).lost,
    ).toBeUndefined();
  });
});
