import { isDeepStrictEqual } from 'node:util';
import { ClusterError, isAlreadyExists } from '../../api/cluster.ts';
import { ignoreStatusCodes, isRetryableError, UserError } from '../../api/errors.ts';
import type { Condition, CronWorkflow, CronWorkflowStatus, ObjectReference, Workflow } from '../../api/index.ts';
import { LABEL, PENDING_TIME_ANNOTATION, SKIPPED_UNTIL_ANNOTATION } from '../../api/labels.ts';
import { CRON_WORKFLOWS, WORKFLOWS } from '../../api/resources.ts';
import { cronWorkflow } from '../../api/schema/objects.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { getIdentity, getWorkflowByUid, type Identity } from '../../api/workflow.ts';
import { ExpressionError } from '../../expr/errors.ts';
import { findCronSpecError } from '../../spec/cron/admission.ts';
import {
  buildScheduleAnnotations,
  findPendingTimeMs,
  getNextScheduledMs,
  getStartingDeadlineMs,
  parseCronSchedule,
  type ReconcileTimes,
} from '../../spec/cron/scheduled-times.ts';
import { buildScheduledWorkflow } from '../../spec/cron/scheduled-workflow.ts';
import { decodeObject } from '../../spec/decode.ts';
import { type Diagnostic, FieldPath } from '../../spec/diagnostics.ts';
import { recordMetric } from '../shared/record-metric.ts';
import type { ControllerServices } from '../shared/services.ts';
import { type ChildWorkflow, findCronUid, getOutcome, isActive } from './child-workflows.ts';
import { evaluateCronWhen, hasMetStopStrategy } from './expressions.ts';

/** A missing template can be created at any time, so an invalid spec is validated periodically. */
const REVALIDATION_DELAY_MS = 30_000;
/** A pending submission is retried after a delay equal to its lateness, within these bounds. */
const MIN_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 15_000;
/** An empty `TZ` means UTC, but Intl reports an unknown zone. */
const SYSTEM_TIME_ZONE = process.env.TZ === '' ? 'UTC' : new Intl.DateTimeFormat().resolvedOptions().timeZone;

type NormalizedStatus = CronWorkflowStatus &
  Required<Pick<CronWorkflowStatus, 'active' | 'succeeded' | 'failed' | 'conditions'>>;

function normalizeStatus(status: CronWorkflowStatus = {}): NormalizedStatus {
  return { active: [], succeeded: 0, failed: 0, conditions: [], ...status };
}

/**
 * One reconciliation of a CronWorkflow. It records its side effects in `desiredCron`, which is persisted only if the
 * object is unchanged. Every side effect is idempotent, so any replica's copy may be persisted, or lost in a crash.
 */
export class CronReconciler {
  readonly desiredCron: CronWorkflow & { status: NormalizedStatus };
  requeueAtMs = Infinity;
  /** True if some fields failed to decode and are missing from `desiredCron`. */
  readonly isMalformed: boolean;
  private readonly identity: Identity;
  private readonly persistedStatus: NormalizedStatus;
  private hasAppliedPolicy = false;
  private isSubmissionDeferred = false;
  private readonly services: ControllerServices;
  /** The undecoded object from the API server. */
  private readonly rawCron: CronWorkflow;
  private readonly times: ReconcileTimes;

  constructor(services: ControllerServices, rawCron: CronWorkflow, times: ReconcileTimes) {
    this.services = services;
    this.rawCron = rawCron;
    this.times = times;
    this.identity = getIdentity(rawCron);
    const diagnostics: Diagnostic[] = [];
    const { spec, status } = decodeObject(cronWorkflow, rawCron, new FieldPath(diagnostics, rawCron)) ?? rawCron;
    this.isMalformed = diagnostics.length > 0;
    this.persistedStatus = normalizeStatus(status);
    this.desiredCron = { spec, metadata: { ...rawCron.metadata }, status: normalizeStatus(status) };
  }

  /** Returns the merge patch that persists `desiredCron`, or undefined if it is unchanged. */
  buildPatch(): object | undefined {
    const { metadata, status } = this.desiredCron;
    const hasNewStatus = !isDeepStrictEqual(status, this.persistedStatus);
    if (!hasNewStatus && isDeepStrictEqual(metadata, this.rawCron.metadata)) return undefined;
    const { resourceVersion, labels, annotations } = metadata;
    return { metadata: { resourceVersion, labels, annotations }, ...(hasNewStatus && { status }) };
  }

  /** Call after `desiredCron` is persisted, which succeeds on only one replica. */
  recordMetrics(): void {
    const { name, namespace } = this.identity;
    if (this.hasAppliedPolicy) {
      const concurrency_policy = this.desiredCron.spec.concurrencyPolicy ?? '';
      recordMetric('cronworkflows_concurrencypolicy_triggered', { name, namespace, concurrency_policy });
    }
    const wasValid = !this.persistedStatus.conditions.some(({ type }) => type === 'SpecError');
    if (wasValid && this.findCondition('SpecError')) recordMetric('error_count', { cause: 'CronWorkflowSpecError' });
  }

  /** Updates `status.active`. A workflow's outcome is counted when it leaves that list, and therefore once. */
  async syncActiveWorkflows(children: ReadonlyMap<string, ChildWorkflow>): Promise<void> {
    const { status } = this.desiredCron;
    const { cluster } = this.services;
    const activeRefs = status.active;
    const activeUids = new Set(activeRefs.map(({ uid }) => uid));
    status.active = [];
    // Where `children`, which comes from the watch, disagrees with `status.active`, the workflow is fetched.
    for (const reference of activeRefs) {
      const { name = '', uid = '' } = reference;
      const child = children.get(uid);
      const workflow = isActive(child) ? undefined : await getWorkflowByUid(cluster, { ...this.identity, name, uid });
      const outcome = workflow ? getOutcome(workflow) : child?.outcome;
      if (outcome) status[outcome]++;
      else if (workflow || isActive(child)) status.active.push(reference);
    }
    for (const { identity } of [...children.values()].filter(isActive)) {
      const workflow = activeUids.has(identity.uid) ? undefined : await getWorkflowByUid(cluster, identity);
      if (workflow && !getOutcome(workflow)) this.addActiveWorkflow(workflow);
    }
  }

  /** Submits or skips the scheduled time that is due, if any. */
  async reconcileSchedule(isSpecNew: boolean): Promise<void> {
    if (this.isStopped() || this.rawCron.metadata.deletionTimestamp) return;
    const shouldValidate = isSpecNew || this.isMalformed || this.findCondition('SpecError') !== undefined;
    if (shouldValidate && !(await this.validateSpec(isSpecNew))) return;
    if (!this.applyStopStrategy(isSpecNew)) return;
    this.setCondition('SpecError', undefined);

    const { desiredCron, times } = this;
    const { nowMs } = times;
    const findNextMs = parseCronSchedule(desiredCron, SYSTEM_TIME_ZONE);
    this.setAnnotations(buildScheduleAnnotations(desiredCron, findNextMs, nowMs));
    if (desiredCron.spec.suspend) return;
    const scheduledMs = getNextScheduledMs(desiredCron, findNextMs, times);
    const pendingMs = findPendingTimeMs(desiredCron);
    if (pendingMs !== undefined && pendingMs < scheduledMs) this.recordFailedSubmission(pendingMs);
    this.requeueAtMs = scheduledMs;
    if (scheduledMs > nowMs) return;
    if (!shouldValidate && !(await this.validateSpec(false))) return;
    await this.submitScheduledWorkflow(scheduledMs);
    if (this.isSubmissionDeferred) {
      this.requeueAtMs = nowMs + Math.min(Math.max(nowMs - scheduledMs, MIN_RETRY_DELAY_MS), MAX_RETRY_DELAY_MS);
      return;
    }
    // A submission that `Forbid` defers is reconciled again when a workflow completes, or at its deadline.
    const nextMs = getNextScheduledMs(desiredCron, findNextMs, times);
    const deadlineMs = scheduledMs + getStartingDeadlineMs(desiredCron);
    this.requeueAtMs = nextMs > scheduledMs ? nextMs : Math.min(findNextMs(nowMs), deadlineMs);
  }

  /** Replaces the message only for a new spec. A message that contains the time would cause an endless update loop. */
  private reportSpecError(message: string, isSpecNew: boolean): void {
    if (isSpecNew || !this.findCondition('SpecError')) this.setCondition('SpecError', message);
    this.requeueAtMs = this.times.nowMs + REVALIDATION_DELAY_MS;
  }

  private isStopped(): boolean {
    return (
      this.desiredCron.status.phase === 'Stopped' || this.desiredCron.metadata.labels?.[LABEL.cronCompleted] === 'true'
    );
  }

  private async validateSpec(isSpecNew: boolean): Promise<boolean> {
    const specError = await findCronSpecError(this.rawCron, this.services.cluster, this.services.getConfig());
    if (specError !== undefined) this.reportSpecError(specError, isSpecNew);
    return specError === undefined;
  }

  /** Returns true if scheduling continues. */
  private applyStopStrategy(isSpecNew: boolean): boolean {
    const { metadata, status } = this.desiredCron;
    try {
      if (!hasMetStopStrategy(this.desiredCron, this.times.nowMs)) return true;
      status.phase = 'Stopped';
      metadata.labels = { ...metadata.labels, [LABEL.cronCompleted]: 'true' };
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      const message = `failed to check CronWorkflow '${metadata.name}' stopping condition: ${error.message}`;
      this.reportSpecError(message, isSpecNew);
    }
    return false;
  }

  private async submitScheduledWorkflow(scheduledMs: number): Promise<void> {
    await this.assertUnchanged();
    const { metadata, spec, status } = this.desiredCron;
    const { workflowSpec } = this.rawCron.spec;
    const workflow = buildScheduledWorkflow({ metadata, spec: { ...spec, workflowSpec } }, scheduledMs);
    // Another replica, or this one before a crash, may have created `workflow` already.
    const otherRefs = status.active.filter(({ name }) => name !== workflow.metadata.name);
    let errorPrefix = 'run policy error';
    try {
      if (!evaluateCronWhen(this.desiredCron, this.times.nowMs)) return this.skipUntil(scheduledMs);
      const hasPolicy = spec.concurrencyPolicy === 'Forbid' || spec.concurrencyPolicy === 'Replace';
      const wasDeferred = Date.parse(metadata.annotations?.[SKIPPED_UNTIL_ANNOTATION] ?? '') === scheduledMs - 1;
      this.hasAppliedPolicy = hasPolicy && otherRefs.length > 0 && !wasDeferred;
      if (spec.concurrencyPolicy === 'Forbid' && otherRefs.length > 0) {
        const isWithinDeadline = this.times.nowMs < scheduledMs + getStartingDeadlineMs(this.desiredCron);
        return this.skipUntil(isWithinDeadline ? scheduledMs - 1 : scheduledMs);
      }
      if (spec.concurrencyPolicy === 'Replace') await Promise.all(otherRefs.map((ref) => this.terminateWorkflow(ref)));
      errorPrefix = 'Failed to submit Workflow';
      this.addActiveWorkflow(await this.createWorkflow(workflow));
      status.phase = 'Active';
      status.lastScheduledTime = formatTimestamp(scheduledMs);
      this.setCondition('SubmissionError', undefined);
    } catch (error) {
      if (!(error instanceof ClusterError || error instanceof ExpressionError || error instanceof UserError))
        throw error;
      const message = `${errorPrefix}: ${error.message}`;
      if (isRetryableError(error)) return this.deferSubmission(scheduledMs, message);
      this.setCondition('SubmissionError', message);
      this.recordFailedSubmission(scheduledMs);
    }
  }

  /** Writes `message` once per `scheduledMs`: it may contain quota usage, and each write requeues on every replica. */
  private deferSubmission(scheduledMs: number, message: string): void {
    this.isSubmissionDeferred = true;
    if (findPendingTimeMs(this.desiredCron) === scheduledMs) return;
    this.setAnnotations({ [PENDING_TIME_ANNOTATION]: new Date(scheduledMs).toISOString() });
    this.setCondition('SubmissionError', message);
  }

  private recordFailedSubmission(scheduledMs: number): void {
    recordMetric('error_count', { cause: 'CronWorkflowSubmissionError' });
    this.desiredCron.status.failed++;
    this.skipUntil(scheduledMs);
  }

  /** The watch may not yet have reported a suspension, or another replica's submission for this scheduled time. */
  private async assertUnchanged(): Promise<void> {
    const latestCron = await this.services.cluster.get(CRON_WORKFLOWS, this.identity);
    if (latestCron?.metadata.resourceVersion !== this.rawCron.metadata.resourceVersion) {
      throw new ClusterError(409, 'Conflict', 'the CronWorkflow has changed');
    }
  }

  private async terminateWorkflow({ name = '' }: ObjectReference): Promise<void> {
    const key = { namespace: this.identity.namespace, name };
    await this.services.cluster
      .patch(WORKFLOWS, key, { spec: { shutdown: 'Terminate' } })
      .catch(ignoreStatusCodes(404));
  }

  private async createWorkflow(workflow: Workflow): Promise<Workflow> {
    const { cluster, log } = this.services;
    try {
      const metadata = await cluster.create(WORKFLOWS, workflow);
      recordMetric('cronworkflows_triggered_total', { name: this.identity.name, namespace: this.identity.namespace });
      log.info({ ...this.identity, workflow: metadata.name }, 'submitted a scheduled workflow');
      return { ...workflow, metadata };
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      const duplicate = await cluster.get(WORKFLOWS, getIdentity(workflow));
      if (duplicate && findCronUid(duplicate) === this.identity.uid) return duplicate;
      throw error;
    }
  }

  private addActiveWorkflow(workflow: Workflow): void {
    const { status } = this.desiredCron;
    const identity = getIdentity(workflow);
    if (status.active.some(({ uid }) => uid === identity.uid)) return;
    const { apiVersion, kind } = WORKFLOWS;
    status.active.push({ apiVersion, kind, ...identity, resourceVersion: workflow.metadata.resourceVersion });
  }

  private skipUntil(untilMs: number): void {
    this.setAnnotations({ [SKIPPED_UNTIL_ANNOTATION]: new Date(untilMs).toISOString() });
  }

  private setAnnotations(annotations: Record<string, string>): void {
    this.desiredCron.metadata.annotations = { ...this.desiredCron.metadata.annotations, ...annotations };
  }

  private findCondition(type: string): Condition | undefined {
    return this.desiredCron.status.conditions.find((condition) => condition.type === type);
  }

  private setCondition(type: 'SpecError' | 'SubmissionError', message: string | undefined): void {
    const { status } = this.desiredCron;
    if (this.findCondition(type)?.message === message) return;
    status.conditions = status.conditions.filter((condition) => condition.type !== type);
    if (message === undefined) return;
    status.conditions.push({ type, status: 'True', message });
    this.services.log.warn({ ...this.identity, condition: type, cause: message }, 'cannot schedule a CronWorkflow');
  }
}
