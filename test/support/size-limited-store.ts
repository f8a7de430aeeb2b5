import { ClusterError } from '../../src/api/cluster.ts';
import { applyMergePatch } from '../../src/api/json/merge-patch.ts';
import { ObjectStore } from '../../src/local/object-store.ts';

const ETCD_LIMIT_BYTES = 1.5 * 1024 * 1024;

function checkSize(object): void {
  // Go's JSON encoder escapes these three characters.
  if (Buffer.byteLength(JSON.stringify(object).replaceAll(/[<>&]/g, '\\u0000')) > ETCD_LIMIT_BYTES)
    throw new ClusterError(500, '', 'etcdserver: request is too large');
}

/** An ObjectStore that enforces etcd's size limit, and counts the bytes of the objects created in it. */
export class SizeLimitedStore extends ObjectStore {
  createdBytes = 0;

  override async create(type, object, options?) {
    checkSize(object);
    this.createdBytes += JSON.stringify(object).length;
    return super.create(type, object, options);
  }

  override async patch(type, key, patch) {
    checkSize(applyMergePatch((await this.get(type, key)) ?? {}, patch));
    return super.patch(type, key, patch);
  }
}
