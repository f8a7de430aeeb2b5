import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { startCacheCollector } from '../../../src/controller/gc/cache-collector.ts';
import { CacheHitRecorder } from '../../../src/controller/gc/cache-hits.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { MemoizationCache } from '../../../src/storage/cache/memoization-cache.ts';
import { advanceSeconds, installFakeClock } from '../../controller/support.ts';
import { silentLog } from '../../support/log.ts';

const [blueCache, greenCache] = ['blue', 'green'].map((namespace) => ({ namespace, name: 'results' }));
let cluster: ObjectStore;

beforeEach(() => {
  installFakeClock('2026-01-01T12:00:00Z');
  cluster = new ObjectStore();
});

const buildServices = () => ({ cluster, getConfig: () => ({}), log: silentLog, controllerNamespace: 'argo' });

function createCache(sharedCaches: string[] = []): MemoizationCache {
  const recorder = new CacheHitRecorder(buildServices());
  onTestFinished(() => recorder.stop());
  return new MemoizationCache({ ...buildServices(), sharedCaches, onHit: recorder.recordHit.bind(recorder) });
}

function startCollector(environment: NodeJS.ProcessEnv): void {
  const collector = startCacheCollector(buildServices(), environment);
  onTestFinished(() => collector.stop());
}

const listKeys = async () => (await cluster.list(CONFIG_MAPS, {})).map(({ data }) => Object.keys(data ?? {}));

it('serves an entry only to the namespace that wrote it, for any cache name', async () => {
  const cache = createCache();
  await cache.write(blueCache, 'key', 'node', { result: 'blue' });
  const [{ metadata }] = await cluster.list(CONFIG_MAPS, {});
  const storedNameKey = { namespace: 'green', name: metadata.name };
  expect(await cache.read(blueCache, 'key')).toEqual({ hit: true, outputs: { result: 'blue' } });
  for (const otherCache of [greenCache, storedNameKey, { ...storedNameKey, namespace: 'argo' }]) {
    expect(await cache.read(otherCache, 'key')).toEqual({ hit: false });
  }
  await expect(createCache(['*']).read(storedNameKey, 'key')).rejects.toThrow('is another cache');
});

it('reads the entries of Argo and of version 0.1.0 only through a shared cache', async () => {
  const entry =
    '{"nodeID":"wf-1","outputs":{"result":"old"},"creationTimestamp":"2026-01-01T11:00:00Z","lastHitTimestamp":"2026-01-01T11:00:00Z"}';
  const metadata = { namespace: 'argo', name: 'results', labels: { [LABEL.configMapType]: 'Cache' } };
  await cluster.create(CONFIG_MAPS, { metadata, data: { old: entry } });
  expect(await createCache(['other']).read(blueCache, 'old')).toEqual({ hit: false });
  const sharedCache = createCache(['results']);
  expect(await sharedCache.read(blueCache, 'old')).toEqual({ hit: true, outputs: { result: 'old' } });
  expect(await sharedCache.read(blueCache, 'old', 60_000)).toEqual({ hit: false });
  await sharedCache.write(blueCache, 'new', 'node', { result: 'new' });
  expect(await sharedCache.read(greenCache, 'new')).toEqual({ hit: true, outputs: { result: 'new' } });
});

it('collects entries that have not been hit, and then the empty ConfigMap', async () => {
  const cache = createCache();
  for (const key of ['used', 'unused']) await cache.write(blueCache, key, 'node', undefined);
  await cluster.create(CONFIG_MAPS, { metadata: { namespace: 'argo', name: 'settings' }, data: { setting: 'value' } });
  startCollector({});
  await advanceSeconds(3600);
  expect(await listKeys()).toEqual([['used', 'unused'], ['setting']]);

  const environment = { CACHE_GC_PERIOD: '1m', CACHE_GC_AFTER_NOT_HIT_DURATION: '10m' };
  startCollector(environment);
  await cache.read(blueCache, 'used');
  await advanceSeconds(61);
  expect(await listKeys()).toEqual([['used'], ['setting']]);
  await advanceSeconds(660);
  expect(await listKeys()).toEqual([['setting']]);
  expect(() => startCollector({ CACHE_GC_PERIOD: 'daily' })).toThrow('CACHE_GC_PERIOD');
});

it('evicts the least recently hit entry from a full cache, and rejects an entry that cannot fit', async () => {
  const cache = createCache();
  const outputs = { result: 'x'.repeat(400_000) };
  for (const key of ['first', 'second']) await cache.write(blueCache, key, 'node', outputs);
  await advanceSeconds(5);
  await cache.read(blueCache, 'first');
  await advanceSeconds(5);
  await cache.write(blueCache, 'third', 'node', outputs);
  expect(await listKeys()).toEqual([['first', 'third']]);
  await expect(cache.write(blueCache, 'huge', 'node', { result: 'x'.repeat(2 ** 20) })).rejects.toThrow(
    'cache key huge',
  );
});
