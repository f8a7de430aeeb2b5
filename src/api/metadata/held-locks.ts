// The locks under which a pod runs. They are recorded on the pod, which can outlive its holder's entry in the status.
import * as z from 'zod/mini';
import type { ObjectMeta, Pod } from '../index.ts';
import { HELD_LOCKS_KEY } from '../labels.ts';

const heldLocksSchema = z.record(z.string(), z.array(z.string()));

/** Lock keys by the node ID of their holder. */
export type HeldLocks = z.infer<typeof heldLocksSchema>;

export function buildHeldLocksMetadata(heldLocks: HeldLocks | undefined): Pick<ObjectMeta, 'labels' | 'annotations'> {
  if (!heldLocks) return {};
  return { labels: { [HELD_LOCKS_KEY]: 'true' }, annotations: { [HELD_LOCKS_KEY]: JSON.stringify(heldLocks) } };
}

/** Empty if the annotation is missing or malformed: anyone who may edit the pod may have written it. */
export function parseHeldLocks({ metadata }: Pod): HeldLocks {
  try {
    return heldLocksSchema.parse(JSON.parse(metadata.annotations?.[HELD_LOCKS_KEY] ?? '{}'));
  } catch {
    return {};
  }
}
