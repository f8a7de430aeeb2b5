import { getErrorMessage } from '../../api/errors.ts';

export interface CheckResult {
  subject: string;
  /** The check's status. Only `failed` makes the command fail. */
  verdict: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
  /** The suggested fix. */
  advice?: string;
}

/** The detail of a passed check, or a result with any status. */
export type ProbeResult = string | Omit<CheckResult, 'subject'>;
export type Probe = () => Promise<ProbeResult>;

/** If `runProbe` throws, the check fails with `hint`. */
export async function runCheck(subject: string, hint: string, runProbe: Probe): Promise<CheckResult> {
  try {
    const result = await runProbe();
    return typeof result === 'string' ? { subject, verdict: 'ok', detail: result } : { subject, ...result };
  } catch (error) {
    return { subject, verdict: 'failed', detail: getErrorMessage(error), advice: hint };
  }
}
