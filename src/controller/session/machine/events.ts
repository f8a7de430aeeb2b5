import { estimateJsonLength } from '../../../api/json/size.ts';
import type { Event } from '../../../engine/index.ts';
import { setTimer, signalIdleWorkflow } from './lifecycle.ts';
import type { SessionContext, SessionState } from './state.ts';

/** An activity result is stored in the history, where a payload may have 2 MB. A larger event is sent alone. */
const MAX_BATCH_BYTES = 500_000;

function getEventKey(event: Event): string {
  if (event.kind === 'controls' || event.kind === 'memory') return event.kind;
  return `${event.kind} ${event.kind === 'recorded' ? event.status.id : event.node}`;
}

/** Ends the current or next long poll at `atMs` at the latest. */
export function limitLongPoll(context: SessionContext, atMs: number): void {
  const { buffer, timers } = context.state;
  buffer.dueAtMs = Math.min(buffer.dueAtMs, atMs);
  if (atMs < (timers.get('poll') ?? -Infinity)) setTimer(context, 'poll', atMs);
}

export function bufferEvent(context: SessionContext, event: Event, maxDelayMs: number = 0): void {
  const { buffer } = context.state;
  const key = getEventKey(event);
  buffer.bytes += estimateJsonLength(event) - estimateJsonLength(buffer.events.get(key));
  buffer.events.set(key, event);
  limitLongPoll(context, context.nowMs + maxDelayMs);
  signalIdleWorkflow(context);
}

export function takeEvents({ buffer }: SessionState): { events: Event[]; bytes: number } {
  const events: Event[] = [];
  let bytes = 0;
  for (const [key, event] of buffer.events) {
    const eventBytes = Buffer.byteLength(JSON.stringify(event));
    if (events.length > 0 && bytes + eventBytes > MAX_BATCH_BYTES) break;
    bytes += eventBytes;
    events.push(event);
    buffer.events.delete(key);
    buffer.bytes -= estimateJsonLength(event);
  }
  buffer.dueAtMs = buffer.events.size === 0 ? Infinity : 0;
  return { events, bytes };
}
