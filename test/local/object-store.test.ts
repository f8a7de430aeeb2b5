import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Query } from '../../src/api/cluster.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, CONFIG_MAPS, PODS } from '../../src/api/resources.ts';
import { ObjectStore } from '../../src/local/object-store.ts';

const buildKey = (name: string) => ({ namespace: 'default', name });
const buildConfigMap = (name: string, metadata = {}) => ({
  metadata: { ...buildKey(name), ...metadata },
  data: { a: '1' },
});
const listNames = async (store: ObjectStore) =>
  (await store.list(CONFIG_MAPS, {})).map(({ metadata }) => metadata.name);
const buildOwnerMetadata = (...owners: { uid?: string }[]) => ({ ownerReferences: owners.map(({ uid }) => ({ uid })) });

function recordEvents(store: ObjectStore, query: Query) {
  const events: string[] = [];
  const watch = store.watch(CONFIG_MAPS, query, {
    onChange: ({ metadata, data }) => events.push(`changed ${metadata.name} ${data?.a}`),
    onRemove: ({ name }) => events.push(`removed ${name}`),
  });
  return { events, watch };
}

describe('ObjectStore', () => {
  it('assigns each object a UID and a resourceVersion, and returns copies', async () => {
    const store = new ObjectStore();
    const createdMetadata = await store.create(CONFIG_MAPS, buildConfigMap('a'));
    const fetchedObject = await store.get(CONFIG_MAPS, buildKey('a'));
    expect(fetchedObject).toEqual({ apiVersion: 'v1', kind: 'ConfigMap', metadata: createdMetadata, data: { a: '1' } });
    expect(createdMetadata).toMatchObject({ uid: expect.any(String), resourceVersion: '1' });
    Object.assign(fetchedObject?.data ?? {}, { a: 'changed' });
    expect((await store.get(CONFIG_MAPS, buildKey('a')))?.data).toEqual({ a: '1' });
  });

  it('generates names, and rejects duplicate and invalid names', async () => {
    const store = new ObjectStore();
    const { name = '' } = await store.create(CONFIG_MAPS, { metadata: { generateName: 'x'.repeat(70) } });
    expect(name).toMatch(/^x{58}[a-z0-9]{5}$/);
    await expect(store.create(CONFIG_MAPS, buildConfigMap(name))).rejects.toMatchObject({
      code: 409,
      reason: 'AlreadyExists',
    });
    for (const invalidName of ['../up', 'Upper', '', 'x'.repeat(254)]) {
      await expect(store.create(CONFIG_MAPS, buildConfigMap(invalidName))).rejects.toMatchObject({ code: 422 });
    }
  });

  it('ignores the namespace of a cluster-wide object', async () => {
    const store = new ObjectStore();
    await store.create(CLUSTER_WORKFLOW_TEMPLATES, { metadata: buildKey('a'), spec: {} });
    expect(await store.get(CLUSTER_WORKFLOW_TEMPLATES, { namespace: 'other', name: 'a' })).toBeDefined();
  });

  it('merges patches, and treats a version or a UID in one as a precondition', async () => {
    const store = new ObjectStore();
    const { resourceVersion } = await store.create(CONFIG_MAPS, buildConfigMap('a'));
    const patchObject = (body: object) => store.patch(CONFIG_MAPS, buildKey('a'), body);
    expect(await patchObject({ data: { a: '1' } })).toMatchObject({ resourceVersion });
    await patchObject({ metadata: { resourceVersion }, data: { a: null, b: '2' } });
    expect((await store.get(CONFIG_MAPS, buildKey('a')))?.data).toEqual({ b: '2' });
    await expect(patchObject({ metadata: { resourceVersion } })).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(patchObject({ metadata: { uid: 'another' } })).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(patchObject({ metadata: { name: 'b' } })).rejects.toMatchObject({ code: 422 });
    await expect(store.patch(CONFIG_MAPS, buildKey('b'), {})).rejects.toMatchObject({ code: 404 });
  });

  it('retains a deleted object until its finalizers are removed', async () => {
    const store = new ObjectStore();
    await store.create(CONFIG_MAPS, buildConfigMap('a', { finalizers: ['hold'] }));
    await store.delete(CONFIG_MAPS, buildKey('a'), { uid: 'another' });
    expect((await store.get(CONFIG_MAPS, buildKey('a')))?.metadata.deletionTimestamp).toBeUndefined();
    await store.delete(CONFIG_MAPS, buildKey('a'));
    expect((await store.get(CONFIG_MAPS, buildKey('a')))?.metadata.deletionTimestamp).toBeDefined();
    await store.patch(CONFIG_MAPS, buildKey('a'), { metadata: { finalizers: null } });
    expect(await listNames(store)).toEqual([]);
  });

  it('retains a deleted pod until its kubelet has stopped it', async () => {
    const store = new ObjectStore();
    await store.create(PODS, { metadata: buildKey('a'), spec: { containers: [], nodeName: 'here' } });
    await store.delete(PODS, buildKey('a'));
    expect((await store.get(PODS, buildKey('a')))?.metadata.deletionGracePeriodSeconds).toBe(30);
    await store.delete(PODS, buildKey('a'), { gracePeriodSeconds: 0 });
    expect(await store.get(PODS, buildKey('a'))).toBeUndefined();
  });

  it('deletes an object when its last owner is deleted', async () => {
    const store = new ObjectStore();
    const [ownerA, ownerB] = [
      await store.create(CONFIG_MAPS, buildConfigMap('a')),
      await store.create(CONFIG_MAPS, buildConfigMap('b')),
    ];
    const child = await store.create(CONFIG_MAPS, buildConfigMap('child', buildOwnerMetadata(ownerA)));
    await store.create(CONFIG_MAPS, buildConfigMap('grandchild', buildOwnerMetadata(child)));
    await store.create(CONFIG_MAPS, buildConfigMap('shared', buildOwnerMetadata(ownerA, ownerB)));
    await store.delete(CONFIG_MAPS, buildKey('a'));
    expect(await listNames(store)).toEqual(['b', 'shared']);
    await store.delete(CONFIG_MAPS, buildKey('b'));
    expect(await listNames(store)).toEqual([]);
  });

  it('notifies a watch of objects that match, and of those that stop matching', async () => {
    const store = new ObjectStore();
    await store.create(CONFIG_MAPS, buildConfigMap('a', { labels: { on: 'yes' } }));
    const { events, watch } = recordEvents(store, { namespace: 'default', labelSelector: 'on=yes' });
    await watch.synced;
    expect(events).toEqual(['changed a 1']);
    await store.create(CONFIG_MAPS, buildConfigMap('unlabelled'));
    await store.create(CONFIG_MAPS, buildConfigMap('elsewhere', { namespace: 'other', labels: { on: 'yes' } }));
    await store.patch(CONFIG_MAPS, buildKey('a'), { data: { a: '2' } });
    await store.patch(CONFIG_MAPS, buildKey('a'), { metadata: { labels: null } });
    await store.create(CONFIG_MAPS, buildConfigMap('b', { labels: { on: 'yes' } }));
    await store.delete(CONFIG_MAPS, buildKey('b'));
    watch.stop();
    await store.create(CONFIG_MAPS, buildConfigMap('c', { labels: { on: 'yes' } }));
    expect(events).toEqual(['changed a 1', 'changed a 2', 'removed a', 'changed b 1', 'removed b']);
  });

  it('persists objects in private files that another store loads', async () => {
    const parentDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-store-'));
    onTestFinished(() => rmSync(parentDirectory, { recursive: true }));
    const directory = path.join(parentDirectory, 'objects');
    const firstStore = new ObjectStore(directory);
    const owner = await firstStore.create(CONFIG_MAPS, buildConfigMap('owner'));
    await firstStore.create(CONFIG_MAPS, buildConfigMap('child', buildOwnerMetadata(owner)));
    expect(statSync(directory).mode & 0o777).toBe(0o700);

    const secondStore = new ObjectStore(directory);
    expect((await secondStore.get(CONFIG_MAPS, buildKey('owner')))?.metadata).toEqual(owner);
    expect(await secondStore.patch(CONFIG_MAPS, buildKey('owner'), { data: null })).toMatchObject({
      resourceVersion: '3',
    });
    await secondStore.delete(CONFIG_MAPS, buildKey('owner'));
    expect(readdirSync(directory)).toEqual([]);
  });
});
