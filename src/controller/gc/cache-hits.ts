import { ignoreStatusCodes } from '../../api/errors.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { buildHitPatch } from '../../storage/cache/entries.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';

const MAX_CONCURRENT_UPDATES = 4;
const CONFLICT_RETRY_DELAY_MS = 500;

/** Updates `lastHitTimestamp`, which cache GC and eviction read, in background batches that do not delay a step. */
export class CacheHitRecorder {
  private readonly pendingKeysByName = new Map<string, Set<string>>();
  private readonly queue: WorkQueue;
  private readonly services: ControllerServices;

  constructor(services: ControllerServices) {
    this.services = services;
    const log = services.log.child({ task: 'cache hits' });
    this.queue = new WorkQueue((name) => this.writeHits(name), MAX_CONCURRENT_UPDATES, log);
  }

  recordHit(configMapName: string, key: string): void {
    this.pendingKeysByName.getOrInsert(configMapName, new Set()).add(key);
    this.queue.add(configMapName);
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private async writeHits(name: string): Promise<void> {
    const { cluster, controllerNamespace: namespace } = this.services;
    const keys = new Set(this.pendingKeysByName.get(name));
    const configMap = await cluster.get(CONFIG_MAPS, { namespace, name });
    const data = buildHitPatch(configMap?.data, keys, Date.now());
    // The precondition prevents the patch from restoring an entry that has been replaced or collected.
    const patch = { metadata: { resourceVersion: configMap?.metadata.resourceVersion }, data };
    if (data && !(await cluster.patch(CONFIG_MAPS, { namespace, name }, patch).catch(ignoreStatusCodes(404, 409))))
      return this.queue.addAfter(name, CONFLICT_RETRY_DELAY_MS);
    const remainingKeys = this.pendingKeysByName.get(name)?.difference(keys);
    if (remainingKeys?.size) this.pendingKeysByName.set(name, remainingKeys);
    else this.pendingKeysByName.delete(name);
  }
}
