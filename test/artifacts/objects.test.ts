import { setImmediate } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { forEachObject } from '../../src/artifacts/stores/objects.ts';
import { MIB } from './support.ts';

it('transfers small objects with higher concurrency than large ones', async () => {
  const objects = Array.from({ length: 120 }, (_, index) => ({ sizeBytes: [0, MIB, 8 * MIB][index % 3] }));
  const [processedObjects, activeObjects, maxConcurrencyBySize] = [new Set(), new Set(), new Map()];
  await forEachObject(objects, async (object) => {
    maxConcurrencyBySize.set(
      object.sizeBytes,
      Math.max(maxConcurrencyBySize.get(object.sizeBytes) ?? 0, activeObjects.add(object).size),
    );
    await setImmediate();
    activeObjects.delete(object);
    processedObjects.add(object);
  });
  expect(processedObjects.size).toBe(objects.length);
  expect([...maxConcurrencyBySize.values()]).toEqual([32, 4, 1]);
});
