// V8 accumulates about 64 MiB of unreachable buffers before it collects them, too much for a 128 MiB container.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const CHECK_INTERVAL_MS = 5;
const MAX_GARBAGE_BYTES = 12 * 1024 * 1024;

function getExternalBytes(): number {
  return getHeapStatistics().external_memory;
}

/** Changing V8's flags invalidates Node's code cache, so this is called only when a collection is due. */
function exposeGarbageCollector(): NodeJS.GCFunction {
  setFlagsFromString('--expose-gc');
  // Otherwise `external_memory` still counts the unreachable buffers after a collection.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');
  return runInNewContext('gc');
}

/** Collects garbage whenever buffers have grown by `MAX_GARBAGE_BYTES`, until the result is disposed. */
export function limitBufferGarbage(): Disposable {
  let collectGarbage: NodeJS.GCFunction | undefined;
  let liveBytes = getExternalBytes();
  return setInterval(() => {
    if (getExternalBytes() - liveBytes < MAX_GARBAGE_BYTES) return;
    collectGarbage ??= exposeGarbageCollector();
    collectGarbage({ type: 'minor' });
    if (getExternalBytes() - liveBytes < MAX_GARBAGE_BYTES / 2) return;
    collectGarbage();
    liveBytes = getExternalBytes();
  }, CHECK_INTERVAL_MS).unref();
}
