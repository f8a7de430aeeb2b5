// A paused or partitioned replica may have a pod creation in flight when another replica takes over the workflow. The
// pod name is the only precondition of a creation, so the successor's pods reserve theirs until that request expires.
import type { Pod } from '../../api/index.ts';
import { KEEP_UNTIL_ANNOTATION } from '../../api/labels.ts';

/** A creation request is sent only within this time after its session last confirmed ownership of the workflow. */
const SEND_TIMEOUT_MS = 30_000;
/** Covers SEND_TIMEOUT_MS and the request timeout of 65 s. */
const NAME_RESERVATION_MS = 120_000;
/** Only the pods that are created this soon after a takeover can conflict with the predecessor's requests. */
const TAKEOVER_WINDOW_MS = 10_000;

export interface Fence {
  sendDeadlineMs: number;
  annotations?: Record<string, string>;
}

export function buildFence(confirmedAtMs: number, takeoverAtMs: number | undefined): Fence {
  const sendDeadlineMs = confirmedAtMs + SEND_TIMEOUT_MS;
  if (takeoverAtMs === undefined || Date.now() > takeoverAtMs + TAKEOVER_WINDOW_MS) return { sendDeadlineMs };
  const reservedUntil = new Date(takeoverAtMs + NAME_RESERVATION_MS).toISOString();
  return { sendDeadlineMs, annotations: { [KEEP_UNTIL_ANNOTATION]: reservedUntil } };
}

/** Until the returned time, the pod retains its finalizer, which reserves its name. */
export function getReservedUntilMs({ metadata }: Pod): number {
  const untilMs = Date.parse(metadata.annotations?.[KEEP_UNTIL_ANNOTATION] ?? '') || 0;
  return Math.min(untilMs, Date.now() + NAME_RESERVATION_MS);
}
