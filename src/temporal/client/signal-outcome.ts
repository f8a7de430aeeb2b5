// Determines from a Temporal run's latest events whether a worker processed its latest signal.
//
// After a database restore, a worker's cached copy of a run is ahead of the history. The SDK then discards every event
// whose ID it has applied, and completes each task with its old commands. It reports no error and has no eviction API.
import type { HistoryEvent } from './history-events.ts';

export type SignalOutcome = 'processed' | 'pending' | 'discarded';

/** The SDK's record of a local activity. `complete_time` is workflow time, so it derives from the server's clock. */
interface MarkerData {
  complete_time?: { seconds: number; nanos: number };
  backoff?: unknown;
}

function parseMarker({ markerRecordedEventAttributes: attributes }: HistoryEvent): MarkerData | undefined {
  const data = attributes?.details?.data?.payloads?.[0]?.data;
  return data ? (JSON.parse(Buffer.from(data).toString()) as MarkerData) : undefined;
}

function convertToMs(time: HistoryEvent['eventTime'] | MarkerData['complete_time']): number {
  return Number(time?.seconds) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

/** `events` is the end of a history, newest first. The workflow follows every signal with a local activity. */
export function computeSignalOutcome(events: HistoryEvent[]): SignalOutcome {
  const signalIndex = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
  if (signalIndex < 0) return 'processed';
  const signalledAtMs = convertToMs(events[signalIndex]?.eventTime);
  const laterEvents = events.slice(0, signalIndex);
  const laterMarkers = laterEvents.flatMap((event) => parseMarker(event) ?? []);
  if (laterMarkers.some((marker) => convertToMs(marker.complete_time) >= signalledAtMs)) return 'processed';
  const isTaskCompleted = laterEvents.some((event) => event.workflowTaskCompletedEventAttributes);
  const isRetryScheduled = Boolean(events.values().map(parseMarker).find(Boolean)?.backoff);
  return isTaskCompleted && !isRetryScheduled ? 'discarded' : 'pending';
}
