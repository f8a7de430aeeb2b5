// Computes the scheduled time that is due. All state is on the CronWorkflow, so any replica can compute it.

import type { CronWorkflow } from '../../api/index.ts';
import { ANNOTATION, PENDING_TIME_ANNOTATION, SKIPPED_UNTIL_ANNOTATION } from '../../api/labels.ts';
import { findLastScheduledMs, mergeSchedules, parseSchedule, type Schedule } from '../../expr/cron/schedule.ts';

const SUSPENDED_MARKER = 'suspended';
/** A submission this late still counts as on time, so that a restart or a load spike loses none. */
const GRACE_PERIOD_MS = 2 * 60_000;

type Annotations = Record<string, string>;

export interface ReconcileTimes {
  nowMs: number;
  /** When this replica started to watch CronWorkflows. */
  startedMs: number;
}

function parseTimeMs(text: string | undefined): number {
  return Date.parse(text ?? '') || 0;
}

export function parseCronSchedule({ metadata, spec }: CronWorkflow, defaultTimeZone: string): Schedule {
  const originMs = parseTimeMs(metadata.creationTimestamp);
  const timeZone = spec.timezone || defaultTimeZone;
  return mergeSchedules(spec.schedules.map((text) => parseSchedule(text, timeZone, originMs)));
}

export function getStartingDeadlineMs({ spec }: CronWorkflow): number {
  return (spec.startingDeadlineSeconds ?? 0) * 1000;
}

/** The annotations prevent the submission of past scheduled times after a suspension or a schedule change. */
export function buildScheduleAnnotations(cron: CronWorkflow, findNextMs: Schedule, nowMs: number): Annotations {
  const { schedules, timezone, suspend } = cron.spec;
  const lastUsedSchedule = cron.metadata.annotations?.[ANNOTATION.lastUsedSchedule];
  const currentSchedule = schedules.map((text) => (timezone ? `CRON_TZ=${timezone} ${text}` : text)).join(',');
  const annotations = { [ANNOTATION.lastUsedSchedule]: currentSchedule };
  if (suspend) return { ...annotations, [SKIPPED_UNTIL_ANNOTATION]: SUSPENDED_MARKER };
  const isNewSchedule = lastUsedSchedule !== undefined && lastUsedSchedule !== currentSchedule;
  if (!isNewSchedule && cron.metadata.annotations?.[SKIPPED_UNTIL_ANNOTATION] !== SUSPENDED_MARKER) return annotations;
  // As in Argo, resuming catches up on one scheduled time within the starting deadline.
  const canCatchUp = !isNewSchedule && cron.status?.lastScheduledTime !== undefined;
  const missedMs = canCatchUp ? findLastScheduledMs(findNextMs, nowMs - getStartingDeadlineMs(cron), nowMs) : undefined;
  const skippedUntilMs = missedMs === undefined ? nowMs : missedMs - 1;
  return { ...annotations, [SKIPPED_UNTIL_ANNOTATION]: new Date(skippedUntilMs).toISOString() };
}

/** Every scheduled time up to the result has been submitted or skipped. */
function getProcessedUntilMs(cron: CronWorkflow): number {
  return Math.max(
    parseTimeMs(cron.metadata.creationTimestamp),
    parseTimeMs(cron.status?.lastScheduledTime),
    parseTimeMs(cron.metadata.annotations?.[SKIPPED_UNTIL_ANNOTATION]),
  );
}

export function findPendingTimeMs(cron: CronWorkflow): number | undefined {
  const scheduledMs = parseTimeMs(cron.metadata.annotations?.[PENDING_TIME_ANNOTATION]);
  return scheduledMs > getProcessedUntilMs(cron) ? scheduledMs : undefined;
}

/** Returns the next scheduled time to submit or skip. It can be in the future, or Infinity. */
export function getNextScheduledMs(cron: CronWorkflow, findNextMs: Schedule, times: ReconcileTimes): number {
  const { nowMs, startedMs } = times;
  const processedUntilMs = getProcessedUntilMs(cron);
  const hasDeadline = getStartingDeadlineMs(cron) > 0;
  const pendingMs = findPendingTimeMs(cron);
  // Without a deadline, `pendingMs` stays due until the next scheduled time.
  if (pendingMs !== undefined && !hasDeadline && pendingMs <= nowMs && findNextMs(pendingMs) > nowMs) return pendingMs;
  const graceStartMs = Math.max(processedUntilMs, nowMs - GRACE_PERIOD_MS);
  // The deadline applies to scheduled times that were missed while no controller ran. Only the last one is submitted.
  const onTimeAfterMs = hasDeadline ? Math.max(graceStartMs, Math.min(startedMs, nowMs)) : graceStartMs;
  const scheduledMs = findNextMs(onTimeAfterMs);
  const catchUpAfterMs = Math.max(processedUntilMs, nowMs - getStartingDeadlineMs(cron));
  if (scheduledMs > nowMs) return findLastScheduledMs(findNextMs, catchUpAfterMs, nowMs) ?? scheduledMs;
  const allowsOverlap = (cron.spec.concurrencyPolicy || 'Allow') === 'Allow';
  return allowsOverlap ? scheduledMs : (findLastScheduledMs(findNextMs, onTimeAfterMs, nowMs) ?? scheduledMs);
}
