import { MEBIBYTE, mapItemsInOrder } from '../chunks.ts';
import { PART_BYTES } from './parts.ts';

/** With `archive: none`, a symbolic link is an object whose key has this suffix and whose content is the target. */
export const SYMLINK_SUFFIX = '.tiphys-symlink';

/** Each tier uses about as much memory as one large transfer, which is itself split into parallel parts. */
const SIZE_TIERS = [
  { belowBytes: MEBIBYTE, concurrency: 32 },
  { belowBytes: PART_BYTES, concurrency: 4 },
  { belowBytes: Infinity, concurrency: 1 },
];

/** Processes smaller objects with higher concurrency. After a failure, awaits the pending calls and starts no more. */
export async function forEachObject<Item extends { sizeBytes: number }>(
  objects: Item[],
  processObject: (object: Item) => Promise<void>,
): Promise<void> {
  const objectsByTier = Map.groupBy(objects, ({ sizeBytes }) =>
    SIZE_TIERS.find(({ belowBytes }) => sizeBytes < belowBytes),
  );
  for (const tier of SIZE_TIERS) {
    await Array.fromAsync(mapItemsInOrder(objectsByTier.get(tier) ?? [], tier.concurrency, processObject));
  }
}
