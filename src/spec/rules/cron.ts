// Rules for the scheduling fields of a cron workflow.
import type { CronWorkflowSpec } from '../../api/index.ts';
import { parseSchedule } from '../../expr/cron/schedule.ts';
import { loadLocation } from '../../expr/go/zones.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';

export function checkCronSpec(fieldPath: FieldPath, spec: CronWorkflowSpec): void {
  const { schedules, timezone = '', concurrencyPolicy, startingDeadlineSeconds = 0 } = spec;
  if (schedules.length === 0) fieldPath.error('cron workflow must have at least one schedule');
  for (const [index, schedule] of schedules.entries()) {
    const parseError = getParseError(() => parseSchedule(schedule));
    if (parseError) fieldPath.join('schedules', index).error(`cron schedule '${schedule}' is malformed: ${parseError}`);
  }
  if (getParseError(() => loadLocation(timezone))) {
    const lookup = [timezone, Intl.supportedValuesOf('timeZone')] as const;
    fieldPath.join('timezone').error(`invalid timezone "${timezone}"`, { lookup });
  }
  const policyError = `'${concurrencyPolicy}' is not a valid concurrencyPolicy`;
  fieldPath.join('concurrencyPolicy').checkEnum(concurrencyPolicy, ['Allow', 'Forbid', 'Replace'], policyError);
  if (startingDeadlineSeconds < 0) fieldPath.join('startingDeadlineSeconds').error('must not be negative');
}
