import { describe, expect, test } from 'vitest';
import type { PodRequest } from '../../src/api/attempt.ts';
import type { ControllerConfig } from '../../src/api/config.ts';
import type { Container, Pod, Template } from '../../src/api/index.ts';
import { buildArtifactGCPod } from '../../src/pod/build/artifact-gc-pod.ts';
import { buildBasePod, finalizePod } from '../../src/pod/build/build-pod.ts';
import type { PodContext } from '../../src/pod/build/build-state.ts';
import { parseImageUser } from '../../src/pod/build/input-owner.ts';
import { listImagesToResolve } from '../../src/pod/build/shim.ts';
import { getPodSpec, listContainers } from '../../src/pod/containers.ts';
import { buildPodRequest, buildShellContainer } from './support.ts';

const owner = { namespace: 'team', name: 'flow', uid: 'flow-uid' };
const container = buildShellContainer('true');
const selectSecret = (name: string) => ({ name, key: 'key' });
const repository = { s3: { endpoint: 'minio', bucket: 'b', key: 'run', accessKeySecret: selectSecret('store') } };

function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

/** Freezes the inputs, since callers reuse them. */
function buildState(template: Template, overrides: Partial<PodRequest> = {}, config: ControllerConfig = {}) {
  const request = buildPodRequest(template, overrides);
  return buildBasePod(deepFreeze(structuredClone({ owner, request, config, executorImage: 'executor', nowMs: 0 })));
}

function buildPod(...args: Parameters<typeof buildState>): Pod {
  return finalizePod(buildState(...args), new Map([['tool', { entrypoint: ['/tool', '$(X)'], cmd: ['help'] }]]));
}

const listNames = (pod: Pod) => listContainers(getPodSpec(pod)).map(({ name }) => name);
const getContainer = (pod: Pod, name: string) =>
  listContainers(getPodSpec(pod)).find((candidate) => candidate.name === name) as Container;
const listMountPaths = (pod: Pod, name: string) =>
  getContainer(pod, name).volumeMounts?.map(({ mountPath }) => mountPath);
const buildVolumeTemplate = (volume: object, readOnly = false): Template => ({
  volumes: [{ name: 'v', ...volume }],
  container: { ...container, volumeMounts: [{ name: 'v', mountPath: '/v', readOnly }] },
});

describe('executor containers', () => {
  test.each<[string, Template, string[]]>([
    ['a command', { container }, ['main']],
    ['a script', { script: { ...container, source: 'true' } }, ['wait', 'main']],
    ['a script with no command', { script: { image: 'tool', source: 'true' } }, ['init', 'main']],
    ['a 300 KB script', { script: { ...container, source: 'x'.repeat(300_000) } }, ['init', 'main']],
    [
      'an input artifact',
      { container, inputs: { artifacts: [{ name: 'a', path: '/a', raw: { data: '' } }] } },
      ['init', 'init-inputs', 'main'],
    ],
    [
      'an omitted optional input',
      { container, inputs: { artifacts: [{ name: 'a', path: '/a', optional: true }] } },
      ['main'],
    ],
    ['an output', { container, outputs: { parameters: [{ name: 'p', valueFrom: { path: '/p' } }] } }, ['wait', 'main']],
    ['a sidecar', { container, sidecars: [{ name: 'side', ...container }] }, ['init', 'wait', 'main', 'side']],
    ['an empty volume', buildVolumeTemplate({ emptyDir: {} }), ['main']],
    ['a claim', buildVolumeTemplate({ persistentVolumeClaim: { claimName: 'c' } }), ['wait', 'main']],
    ['a read-only claim', buildVolumeTemplate({ persistentVolumeClaim: { claimName: 'c' } }, true), ['main']],
    ['progress', { container: buildShellContainer('echo 1/2 >$ARGO_PROGRESS_FILE') }, ['wait', 'main']],
    ["the host's processes", { container, podSpecPatch: 'hostPID: true' }, ['wait', 'main']],
    [
      'a patch for containers it lacks',
      { container, podSpecPatch: '{containers: [{name: wait, tty: true}], initContainers: [{name: init}]}' },
      ['main'],
    ],
    ['a resource', { resource: { action: 'get', manifest: '' } }, ['main']],
  ])('%s', (_, template, expected) => {
    const pod = buildPod(template);
    expect(listNames(pod)).toEqual(expected);
    expect(pod.spec?.shareProcessNamespace ?? false).toBe(!expected.includes('wait') && !template.resource);
  });

  test('installs the shim by postStart hook, unless the pod has init or shimDelivery requires it', () => {
    const getHook = (pod: Pod) => getContainer(pod, 'wait').lifecycle?.postStart;
    const inputs = { artifacts: [{ name: 'a', path: '/a', raw: { data: '' } }] };
    expect(getHook(buildPod({ container }, { capturesResult: true }))).toBeDefined();
    expect(getHook(buildPod({ container, inputs }, { capturesResult: true }))).toBeUndefined();
    expect(listNames(buildPod({ container }, { capturesResult: true }, { shimDelivery: 'initContainer' }))).toContain(
      'init',
    );
  });

  test('a replacement pod and a pod with user init containers install the shim by init container', () => {
    expect(listNames(buildPod({ container }, { capturesResult: true, replaces: 'uid' }))).toEqual([
      'init',
      'wait',
      'main',
    ]);
    const initContainers = [{ name: 'setup', ...container }];
    expect(listNames(buildPod({ container, initContainers }, { capturesResult: true }))).toEqual([
      'init',
      'setup',
      'wait',
      'main',
    ]);
  });

  test('resolves an entrypoint only with the shim, and for the patched image', () => {
    const template = { container: { image: 'dummy' }, podSpecPatch: 'containers: [{name: main, image: tool}]' };
    expect(listImagesToResolve(buildState(template))).toEqual([]);
    expect(listImagesToResolve(buildState(template, { capturesResult: true }))).toEqual(['tool']);
    const buildCommand = (args?: string[]) =>
      getContainer(buildPod({ container: { image: 'tool', args } }, { capturesResult: true }), 'main').command;
    expect(buildCommand()?.slice(-4)).toEqual(['--', '/tool', '$$(X)', 'help']);
    expect(buildCommand(['run'])?.slice(-3)).toEqual(['--', '/tool', '$$(X)']);
  });

  test('mounts each Secret only in the executor container that uses it', () => {
    const inputs = {
      artifacts: [{ name: 'in', path: '/in', git: { repo: 'r', passwordSecret: selectSecret('git') } }],
    };
    const initContainers = [{ name: 'setup', ...container, mirrorVolumeMounts: true }];
    const pod = buildPod(
      { container, initContainers, inputs, outputs: { artifacts: [{ name: 'out', path: '/out' }] } },
      { repository },
    );
    const listSecretMounts = (name: string) => listMountPaths(pod, name)?.filter((path) => path.includes('secret'));
    expect(listNames(pod).map(listSecretMounts)).toEqual([['/argo/secret/git'], [], [], ['/argo/secret/store'], []]);
    expect(listMountPaths(pod, 'setup')).toContain('/in');
  });

  test('archives logs if the repository, the workflow or the template sets archiveLogs', () => {
    const hasWaitContainer = (template: Partial<Template>, overrides: Partial<PodRequest>) =>
      listNames(buildPod({ container, ...template }, { repository, ...overrides })).includes('wait');
    expect(hasWaitContainer({}, {})).toBe(false);
    expect(hasWaitContainer({}, { repository: { ...repository, archiveLogs: true } })).toBe(true);
    expect(hasWaitContainer({}, { workflow: { archiveLogs: true } })).toBe(true);
    expect(hasWaitContainer({ archiveLocation: { archiveLogs: false } }, { workflow: { archiveLogs: true } })).toBe(
      false,
    );
  });
});

describe('inputs', () => {
  const buildInputTemplate = (path: string, overrides: Partial<Template> = {}): Template => ({
    container,
    inputs: { artifacts: [{ name: 'a', path, optional: true, raw: { data: '' } }] },
    ...overrides,
  });
  const nonRootUser = { securityContext: { runAsUser: 1000 } };

  test.each<[string, Template, Partial<PodContext>, number | undefined, boolean]>([
    ['a known user', buildInputTemplate('/tmp/a', nonRootUser), {}, 1000, false],
    ['a known user and a parent directory', buildInputTemplate('/in/a', nonRootUser), {}, 1000, true],
    ['a root image', buildInputTemplate('/in/a'), { imageUser: { userId: 0 } }, 0, false],
    ['an unknown user', buildInputTemplate('/a'), {}, undefined, true],
    [
      'a user from admission',
      buildInputTemplate('/a'),
      { admission: { injectedContainerCount: 0, injectsSidecar: false, assignedUserId: 7 } },
      7,
      false,
    ],
    [
      "the operator's executor user",
      buildInputTemplate('/a', nonRootUser),
      { config: { executor: { securityContext: { runAsUser: 5 } } } },
      5,
      true,
    ],
    [
      'a non-root executor and a root image',
      buildInputTemplate('/a'),
      { imageUser: { userId: 0 }, config: { executor: { securityContext: { runAsNonRoot: true } } } },
      undefined,
      true,
    ],
  ])(
    "chooses init's user, and whether init-inputs runs, for %s",
    (_, template, context, userId, hasInputsContainer) => {
      const request = buildPodRequest(template);
      const pod = finalizePod(
        buildBasePod({ owner, request, config: {}, executorImage: 'executor', nowMs: 0, ...context }),
        new Map(),
      );
      expect([getContainer(pod, 'init').securityContext?.runAsUser, listNames(pod).includes('init-inputs')]).toEqual([
        userId,
        hasInputsContainer,
      ]);
    },
  );

  test('parses only a numeric or root USER', () => {
    const users = ['', 'root', '0:0', '1000:staff', '1000:100', 'app', 'app:100', undefined];
    expect(users.map((user) => Object.values(parseImageUser(user) ?? {}).join())).toEqual([
      '0,',
      '0,',
      '0,0',
      '1000,',
      '1000,100',
      '',
      '',
      '',
    ]);
  });

  test('mirrors no symlink mount in wait, where an input would shadow its files', () => {
    const outputs = { parameters: [{ name: 'p', valueFrom: { path: '/v/p' } }] };
    const pod = buildPod(
      buildInputTemplate('/in/a', { ...buildVolumeTemplate({ emptyDir: {} }), ...nonRootUser, outputs }),
    );
    expect(listMountPaths(pod, 'main')).toContain('/argo/inputs/links/input-0/in/a');
    expect(listMountPaths(pod, 'wait')).toEqual(['/mainctrfs/v', '/var/run/argo']);
  });

  test('no ancestor is mounted over a volume', () => {
    const pod = buildPod(
      buildInputTemplate('/in/a', {
        ...nonRootUser,
        volumes: [{ name: 'v' }],
        container: { ...container, volumeMounts: [{ name: 'v', mountPath: '/in/v' }] },
      }),
    );
    expect(listMountPaths(pod, 'main')?.filter((path) => path.includes('ancestor'))).toEqual([]);
  });
});

describe('the built pod', () => {
  test("has Argo's labels, annotations, owner and finalizer, which user metadata cannot override", () => {
    const workflow = {
      podMetadata: { labels: { both: 'flow', team: 'a', 'workflows.argoproj.io/workflow': 'other' } },
    };
    const { metadata } = buildPod(
      { container, metadata: { labels: { both: 'template' } } },
      { workflow, onExit: true },
      { instanceID: 'i' },
    );
    expect(metadata).toMatchObject({
      labels: {
        both: 'template',
        team: 'a',
        'workflows.argoproj.io/workflow': 'flow',
        'workflows.argoproj.io/completed': 'false',
        'workflows.argoproj.io/on-exit': 'true',
        'workflows.argoproj.io/controller-instanceid': 'i',
      },
      annotations: {
        'workflows.argoproj.io/node-name': 'flow[0].work',
        'workflows.argoproj.io/node-id': 'flow-work-1',
      },
      ownerReferences: [{ kind: 'Workflow', uid: 'flow-uid', controller: true }],
      finalizers: ['workflows.argoproj.io/status'],
    });
  });

  test("merges the config, the template, the workflow's patch and the template's patch, in that order", () => {
    const buildEnv = (value: string, ...variables: string[]) => variables.map((name) => ({ name, value }));
    const buildPatch = (variables: object) => JSON.stringify({ containers: [{ name: 'main', env: variables }] });
    const pod = buildPod(
      {
        container: { ...container, env: buildEnv('template', 'B', 'C', 'D') },
        podSpecPatch: buildPatch(buildEnv('template patch', 'D')),
      },
      { workflow: { podSpecPatch: buildPatch(buildEnv('flow patch', 'C', 'D')) } },
      { mainContainer: { env: buildEnv('config', 'A', 'B') } },
    );
    const values = Object.fromEntries(getContainer(pod, 'main').env?.map(({ name, value }) => [name, value]) ?? []);
    expect(values).toMatchObject({
      A: 'config',
      B: 'template',
      C: 'flow patch',
      D: 'template patch',
      ARGO_CONTAINER_NAME: 'main',
    });
  });

  test('has no script or argument in an annotation', () => {
    const script = { ...container, source: 'echo confidential' };
    for (const args of [[], ['confidential'.repeat(12_000)]]) {
      expect(JSON.stringify(buildPod({ script: { ...script, args } }).metadata)).not.toContain('confidential');
    }
  });

  test('has only the volumes that it mounts', () => {
    const volumes = [{ name: 'used' }, { name: 'spare' }];
    const containerSet = {
      volumeMounts: [{ name: 'used', mountPath: '/u' }],
      containers: [{ name: 'a', ...container }],
    };
    const pod = buildPod({ containerSet }, { workflow: { volumes } });
    expect(pod.spec?.volumes?.map(({ name }) => name)).toEqual(['used', 'var-run-argo']);
    expect(listMountPaths(pod, 'a')).toContain('/u');
  });

  test('mounts a volume that only a podSpecPatch declares', () => {
    const { volumes, ...template } = buildVolumeTemplate({ emptyDir: {} });
    const podSpecPatch = JSON.stringify({ volumes });
    for (const pod of [buildPod({ ...template, podSpecPatch }), buildPod(template, { workflow: { podSpecPatch } })]) {
      expect(pod.spec?.volumes).toContainEqual({ name: 'v', emptyDir: {} });
      expect(listMountPaths(pod, 'main')).toContain('/v');
    }
    expect(() => buildPod({ ...template, podSpecPatch: '{}' })).toThrow("volume 'v' not found in workflow spec");
  });

  test('has the earlier deadline, and none while it can pause for debugging', () => {
    const getDeadline = (template: Template, timeoutAtMs?: number) =>
      buildPod(template, { timeoutAtMs, deadlineMs: 5000 }).spec?.activeDeadlineSeconds;
    expect(getDeadline({ container })).toBeUndefined();
    expect(getDeadline({ container, activeDeadlineSeconds: '20' }, 60_000)).toBe(20);
    expect(getDeadline({ container, activeDeadlineSeconds: '+20\n' })).toBe(20);
    expect(getDeadline({ container, activeDeadlineSeconds: 20 }, -5)).toBe(1);
    expect(
      getDeadline({ container: { ...container, env: [{ name: 'ARGO_DEBUG_PAUSE_AFTER', value: 'true' }] } }, 9000),
    ).toBeUndefined();
  });

  test('excludes previous hosts in every node selector term', () => {
    const nodeSelectorTerms = ['a', 'b'].map((key) => ({ matchExpressions: [{ key, operator: 'Exists' }] }));
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    const { spec } = buildPod({ container }, { workflow: { affinity }, avoidHosts: ['bad'] });
    const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    expect(terms?.map(({ matchExpressions }) => matchExpressions?.[1]?.values)).toEqual([['bad'], ['bad']]);
  });

  test.each<[Template, string]>([
    [{ container: { ...container, volumeMounts: [{ name: 'v', mountPath: '/v' }] } }, "volume 'v' not found"],
    [{ container, podSpecPatch: '{"containers": ' }, 'Error applying PodSpecPatch'],
    [{ container, podSpecPatch: 'containers: [{name: main, args: run}]' }, 'args must be a list of strings'],
    [
      { container, podSpecPatch: 'containers: [{name: main, volumeMounts: [{name: v}]}]' },
      'each of volumeMounts must have a mountPath',
    ],
    [
      { container: { ...container, env: [{ name: 'V', value: 'é'.repeat(70_000) }] } },
      'variable V of container "main" exceeds',
    ],
    [{ container: buildShellContainer('x'.repeat(140_000)) }, 'command[2] of container "main" exceeds'],
    [{ container, podSpecPatch: 'scalar' }, 'must be a map'],
    [{ container, podSpecPatch: 'containers: 3' }, 'must be a list'],
    [{ container, podSpecPatch: 'containers: [{name: main, $patch: delete}]' }, 'removes the container "main"'],
    [{ container, sidecars: [{ name: 'wait', ...container }] }, 'reserved'],
    [{ container, inputs: { artifacts: [{ name: 'a', path: '/a' }] } }, "required artifact 'a' not supplied"],
    [{ container, activeDeadlineSeconds: 'soon' }, 'non-negative integer'],
    [{ container, activeDeadlineSeconds: '' }, 'must be a non-negative integer, not ""'],
    [{ container, activeDeadlineSeconds: '-5' }, 'must be a non-negative integer, not "-5"'],
    [{ container, activeDeadlineSeconds: '1.5' }, 'must be a non-negative integer, not "1.5"'],
  ])('is rejected with the cause: %#', (template, cause) => {
    expect(() => buildPod(template)).toThrow(cause);
  });
});

test('validates and applies the podSpecPatch of an artifact GC pod', () => {
  const buildPatchedPod = (podSpecPatch: string) =>
    buildArtifactGCPod(
      { owner, config: {}, executorImage: 'executor' },
      { podName: 'gc', strategy: 'OnWorkflowDeletion', task: { kind: 'delete', artifacts: [] }, podSpecPatch },
    );
  expect(buildPatchedPod('priorityClassName: low').spec).toMatchObject({
    priorityClassName: 'low',
    restartPolicy: 'Never',
  });
  expect(() => buildPatchedPod('scalar')).toThrow(
    'artifactGC.podSpecPatch: the patch must be a map of pod spec fields',
  );
  expect(() => buildPatchedPod('containers: 3')).toThrow('artifactGC.podSpecPatch: containers must be a list of maps');
});
