// Reassembles a status update that was too large for one local activity's input.
import { LRUCache } from 'lru-cache';
import type { StatusUpdate } from '../../engine/index.ts';
import type { ActivityInput, UpdatePart } from '../../temporal/contract.ts';

/** The activity follows its parts immediately, unless the workflow moves to another replica. */
const STAGING_TTL_MS = 120_000;

export class StagedUpdates {
  /** By workflow UID. */
  private readonly parts = new LRUCache<string, UpdatePart[]>({ ttl: STAGING_TTL_MS, ttlAutopurge: true });

  add(part: UpdatePart): void {
    const previousParts = part.index === 0 ? [] : (this.parts.get(part.workflowRef.uid) ?? []);
    this.parts.set(part.workflowRef.uid, [...previousParts, part]);
  }

  /** Returns `input` with its complete update, or undefined if another process received some of its parts. */
  assemble(input: ActivityInput): ActivityInput | undefined {
    const { workflowRef, token, snapshot, update, stagedPartCount } = input;
    if (!stagedPartCount) return input;
    const parts = this.parts.get(workflowRef.uid) ?? [];
    this.parts.delete(workflowRef.uid);
    const isComplete =
      parts.length === stagedPartCount && parts.every((part, index) => part.index === index && part.token === token);
    if (!isComplete) return undefined;
    const addParts = (lastPart: StatusUpdate): StatusUpdate => ({
      ...lastPart,
      nodes: [...parts, lastPart].flatMap(({ nodes }) => nodes),
      edges: [...parts, lastPart].flatMap(({ edges }) => edges),
    });
    return {
      ...input,
      update: update && addParts(update),
      snapshot: snapshot && { ...snapshot, update: addParts(snapshot.update) },
    };
  }
}
