import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import { ANNOTATION } from '../../../src/api/labels.ts';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { ArtifactRepositories } from '../../../src/controller/workflow/artifact-repositories.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';

const buildRepository = (name: string) => ({ s3: { bucket: name } });
let cluster: ObjectStore;
let repositories: ArtifactRepositories;

beforeEach(() => {
  cluster = new ObjectStore();
  const getConfig = () => ({ artifactRepository: buildRepository('config') });
  repositories = new ArtifactRepositories({ cluster, getConfig, controllerNamespace: 'argo' });
});

function createConfigMap(namespace: string, data: Record<string, string>, name = 'artifact-repositories') {
  const annotations = { [ANNOTATION.defaultArtifactRepository]: 'primary' };
  return cluster.create(CONFIG_MAPS, { metadata: { namespace, name, annotations }, data });
}

it("prefers a reference, then the namespace's default, then the config", async () => {
  await createConfigMap('team', { primary: 's3: {bucket: primary}', both: 's3: {bucket: team}' });
  await createConfigMap('argo', {
    primary: 's3: {bucket: unused}',
    both: 's3: {bucket: unused}',
    shared: 's3: {bucket: shared}',
  });
  await createConfigMap('team', { primary: 's3: {bucket: named}' }, 'other');
  await createConfigMap('keyless', {});

  const status = {
    configMap: 'artifact-repositories',
    key: 'primary',
    namespace: 'team',
    artifactRepository: buildRepository('primary'),
  };
  expect(await repositories.resolve('team', undefined)).toEqual({
    ok: true,
    status,
    repository: buildRepository('primary'),
  });
  expect(await repositories.resolve('team', { key: 'both' })).toMatchObject({ repository: buildRepository('team') });
  expect(await repositories.resolve('team', { key: 'shared' })).toMatchObject({ status: { namespace: 'argo' } });
  expect(await repositories.resolve('team', { configMap: 'other' })).toMatchObject({
    repository: buildRepository('named'),
  });
  for (const namespace of ['unconfigured', 'keyless']) {
    expect(await repositories.resolve(namespace, undefined)).toMatchObject({
      status: { default: true },
      repository: buildRepository('config'),
    });
  }
});

it('rejects a dangling reference and a malformed repository, and throws during an outage', async () => {
  await createConfigMap('team', { primary: 's3: {insecure: [1]}' });
  const matchFailure = (text: string) => ({ ok: false, message: expect.stringContaining(text) });
  expect(await repositories.resolve('team', { key: 'constructor' })).toEqual(matchFailure('ref "#constructor"'));
  expect(await repositories.resolve('team', undefined)).toEqual(
    matchFailure('"team/artifact-repositories#": s3.insecure: '),
  );

  vi.spyOn(cluster, 'get').mockRejectedValueOnce(new ClusterError(0, 'Unreachable', 'connection refused'));
  await expect(repositories.resolve('other', undefined)).rejects.toThrow('connection refused');
  expect(await repositories.resolve('other', undefined)).toMatchObject({ ok: true });
});

it('rejects a reference after a permanent API server error', async () => {
  vi.spyOn(cluster, 'get').mockRejectedValue(new ClusterError(414, '', 'URI too long'));
  expect(await repositories.resolve('team', { configMap: 'name' })).toMatchObject({ ok: false });
});

it('sends one request per burst for a missing ConfigMap, and none for a watched one', async () => {
  repositories.start();
  onTestFinished(() => repositories.stop());
  const getSpy = vi.spyOn(cluster, 'get');
  await Promise.all(Array.from({ length: 20 }, () => repositories.resolve('team', undefined)));
  expect(getSpy).toHaveBeenCalledOnce();

  await createConfigMap('team', { primary: 's3: {bucket: new}' });
  await vi.waitFor(
    async () =>
      expect(await repositories.resolve('team', undefined)).toMatchObject({ repository: buildRepository('new') }),
    500,
  );
  expect(getSpy).toHaveBeenCalledOnce();
});
