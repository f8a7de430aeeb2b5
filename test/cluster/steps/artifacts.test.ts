import { afterAll, describe, expect, test } from 'vitest';
import { WORKFLOWS } from '../../../src/api/resources.ts';
import { cluster, createNamespace, getNode, S3_REPOSITORY, waitUntil } from '../../support/cluster.ts';

const namespace = await createNamespace();
afterAll(() => namespace.delete());

const buildShellContainer = (script: string) => ({ image: 'busybox', command: ['sh', '-ec', script] });
const getArtifactKey = (name: string) => `${namespace.name}/${name}`;

/** Lists the bucket's keys under `prefix`, using a data template. */
async function listKeys(prefix: string): Promise<string[]> {
  const data = { source: { artifactPaths: { name: 'all', s3: { key: getArtifactKey(prefix) } } }, transformation: [] };
  const workflow = await namespace.runWorkflow({ spec: { entrypoint: 'list', templates: [{ name: 'list', data }] } });
  if (workflow.status?.message?.includes('no key found')) return [];
  const keys: string[] = JSON.parse(getNode(workflow, workflow.metadata.name ?? '').outputs?.result ?? '');
  return keys.map((key) => key.slice(getArtifactKey(prefix).length + 1));
}

async function deleteWorkflow(name: string) {
  await cluster.delete(WORKFLOWS, { namespace: namespace.name, name });
  await waitUntil(async () =>
    expect(await cluster.get(WORKFLOWS, { namespace: namespace.name, name })).toBeUndefined(),
  );
}

describe.concurrent('artifacts', () => {
  test('pass between steps as a tarball, a zip and plain objects, for a user who is not root', async () => {
    const archives = { tar: undefined, zip: { zip: {} }, plain: { none: {} } };
    const names = Object.keys(archives);
    const artifactArguments = [
      ...names.map((name) => ({ name, from: `{{steps.make.outputs.artifacts.${name}}}` })),
      { name: 'part', from: '{{steps.make.outputs.artifacts.plain}}', subPath: 'sub/f' },
    ];
    const producer = {
      name: 'make',
      container: buildShellContainer('mkdir -p /tmp/d/sub; echo data >/tmp/d/sub/f'),
      outputs: { artifacts: Object.entries(archives).map(([name, archive]) => ({ name, path: '/tmp/d', archive })) },
    };
    const absentArtifact = {
      name: 'absent',
      path: '/in/absent',
      optional: true,
      s3: { key: getArtifactKey('absent') },
    };
    const consumer = {
      name: 'check',
      inputs: { artifacts: [...artifactArguments.map(({ name }) => ({ name, path: `/in/${name}` })), absentArtifact] },
      container: buildShellContainer(
        'cd /in; test "$(cat tar/sub/f zip/sub/f plain/sub/f part | xargs)" = "data data data data"',
      ),
    };
    const steps = [
      [{ name: 'make', template: 'make' }],
      [{ name: 'check', template: 'check', arguments: { artifacts: artifactArguments } }],
    ];
    const workflow = await namespace.runWorkflow({
      spec: {
        entrypoint: 'main',
        securityContext: { runAsUser: 1234 },
        templates: [{ name: 'main', steps }, producer, consumer],
      },
    });

    expect(getNode(workflow, 'check')).toMatchObject({ phase: 'Succeeded' });
    const keyPrefixPattern = new RegExp(`^${getArtifactKey(workflow.metadata.name ?? '')}/[^/]+-make-\\d+/`);
    const savedArtifacts = getNode(workflow, 'make').outputs?.artifacts ?? [];
    expect(savedArtifacts.map(({ s3 }) => ({ ...s3, key: s3?.key?.replace(keyPrefixPattern, '') }))).toEqual([
      { key: 'tar.tgz' },
      { key: 'zip.zip' },
      { key: 'd' },
    ]);
  });

  test.for([
    ['a missing key', {}, 'does not exist'],
    ['wrong credentials', { secretKeySecret: S3_REPOSITORY.s3.accessKeySecret }, 'SignatureDoesNotMatch'],
  ] as const)('fail a step with Error for %s', async ([_, s3Overrides, cause]) => {
    const { keyFormat: __, ...bucket } = S3_REPOSITORY.s3;
    const inputs = {
      artifacts: [{ name: 'input', path: '/in', s3: { ...bucket, key: getArtifactKey('nothing'), ...s3Overrides } }],
    };
    const workflow = await namespace.runWorkflow({
      spec: { entrypoint: 'main', templates: [{ name: 'main', inputs, container: buildShellContainer('true') }] },
    });
    expect(workflow.status).toMatchObject({
      phase: 'Error',
      message: expect.stringMatching(`artifact input failed to load: .*${cause}`),
    });
  });

  test('fail a step with Error when its disk is full', async () => {
    const producer = {
      name: 'make',
      container: buildShellContainer('head -c 3000000 /dev/zero >/tmp/f'),
      outputs: { artifacts: [{ name: 'f', path: '/tmp/f' }] },
    };
    const consumer = {
      name: 'load',
      inputs: { artifacts: [{ name: 'big', path: '/small/f' }] },
      volumes: [{ name: 'small', emptyDir: { medium: 'Memory', sizeLimit: '1Mi' } }],
      container: { ...buildShellContainer('true'), volumeMounts: [{ name: 'small', mountPath: '/small' }] },
    };
    const artifacts = [{ name: 'big', from: '{{steps.make.outputs.artifacts.f}}' }];
    const steps = [
      [{ name: 'make', template: 'make' }],
      [{ name: 'load', template: 'load', arguments: { artifacts } }],
    ];
    const workflow = await namespace.runWorkflow({
      spec: { entrypoint: 'main', templates: [{ name: 'main', steps }, producer, consumer] },
    });
    expect(getNode(workflow, 'load')).toMatchObject({
      phase: 'Error',
      message: expect.stringContaining('artifact big failed to load: ENOSPC'),
    });
  });

  test('are collected when a running workflow is deleted', { timeout: 120_000 }, async () => {
    const outputs = { artifacts: [{ name: 'f', path: '/tmp/f', s3: { key: getArtifactKey('running/f') } }] };
    const templates = [{ name: 'main', container: buildShellContainer('touch /tmp/f; sleep 600'), outputs }];
    const name = await namespace.submit({
      spec: { entrypoint: 'main', artifactGC: { strategy: 'OnWorkflowDeletion' }, templates },
    });
    await namespace.waitForNode(name, name, 'Running');
    await deleteWorkflow(name);
    expect(await listKeys('running')).toEqual([]);
  });

  test('in an unsupported repository are rejected before a pod starts', async () => {
    const data = { hdfs: 'hdfs: {addresses: ["namenode.invalid:8020"]}' };
    await namespace.submit({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'unsupported' }, data });
    const templates = [
      { name: 'main', container: buildShellContainer('true'), outputs: { artifacts: [{ name: 'f', path: '/f' }] } },
    ];
    const artifactRepositoryRef = { configMap: 'unsupported', key: 'hdfs' };
    const { metadata, status } = await namespace.runWorkflow({
      spec: { entrypoint: 'main', artifactRepositoryRef, templates },
    });
    expect([status?.message, namespace.listCreatedPods(metadata.name)]).toEqual([
      expect.stringContaining('not support hdfs'),
      [],
    ]);
  });

  test('are collected at completion and at deletion, before the Workflow is removed', {
    timeout: 120_000,
  }, async () => {
    const buildOutput = (name: string, strategy?: string) => ({
      ...{ name, path: '/tmp/d', archive: { none: {} } },
      ...{ s3: { key: getArtifactKey(`gc/${name}`) }, artifactGC: { strategy } },
    });
    const outputs = {
      artifacts: [buildOutput('early'), buildOutput('late', 'OnWorkflowDeletion'), buildOutput('kept', 'Never')],
    };
    const templates = [{ name: 'main', container: buildShellContainer('mkdir /tmp/d; touch /tmp/d/f'), outputs }];
    const name = await namespace.submit({
      spec: { entrypoint: 'main', artifactGC: { strategy: 'OnWorkflowCompletion' }, templates },
    });

    await namespace.waitForWorkflow(name, (workflow) => getNode(workflow, name).outputs?.artifacts?.[0]?.deleted);
    expect(await listKeys('gc')).toEqual(['kept/f', 'late/f']);
    await deleteWorkflow(name);
    expect(await listKeys('gc')).toEqual(['kept/f']);
  });
});
