// Executes the session machine's effects through ports, and dispatches each result as an input. It never reorders.
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { getWorkflowByUid, type WorkflowRef } from '../../api/workflow.ts';
import type { Event } from '../../engine/index.ts';
import { StatusEncoder } from '../../storage/nodes/status-encoder.ts';
import type { ActivityInput, ActivityResult } from '../../temporal/contract.ts';
import type { WorkflowReporter } from '../metrics/ports.ts';
import { writeStatusFailure } from '../shared/terminal-status.ts';
import { patchMetadataEntries } from './adapters/metadata-entries.ts';
import { executeRequest } from './adapters/requests.ts';
import { applyInput, isWatching } from './machine/machine.ts';
import { MAX_BUFFERED_BYTES } from './machine/pods.ts';
import type { Effect, SessionInput, TimerName } from './machine/protocol.ts';
import { type SessionOptions, SessionState } from './machine/state.ts';
import type { LockPort, SessionHost, SessionPorts, StepExecutor, TemporalStepExecutor } from './ports.ts';
import { ResourceLease } from './shared-resources.ts';

export class SessionDriver {
  readonly workflowRef: WorkflowRef;
  readonly state: SessionState;
  private readonly ports: SessionPorts;
  private readonly host: SessionHost;
  private readonly steps: StepExecutor;
  private temporalStepExecutor?: TemporalStepExecutor;
  private readonly locks: LockPort;
  private readonly encoder: StatusEncoder;
  private readonly lease: ResourceLease;
  private readonly reporter?: WorkflowReporter;
  private readonly cancelTimers = new Map<TimerName, () => void>();
  private effectQueue?: Effect[];
  private activityResult?: PromiseWithResolvers<ActivityResult>;

  constructor(options: SessionOptions, ports: SessionPorts, host: SessionHost) {
    const { workflowRef } = options;
    const onGranted = (event: Event): void => this.dispatch({ kind: 'memoryGranted', event });
    this.workflowRef = workflowRef;
    this.state = new SessionState(options);
    this.ports = ports;
    this.host = host;
    this.steps = ports.createStepExecutor(workflowRef);
    this.locks = ports.createLockPort(workflowRef);
    this.encoder = new StatusEncoder(workflowRef, this.state.status.nodes, ports);
    this.lease = new ResourceLease(workflowRef, ports.resources, onGranted);
    this.reporter = ports.observability?.createReporter(workflowRef);
  }

  get isWatching(): boolean {
    return isWatching(this.state) || this.lease.isQueued;
  }

  /** Created on first use, because most workflows have no Temporal steps. */
  private get temporalSteps(): TemporalStepExecutor {
    this.temporalStepExecutor ??= this.ports.createTemporalStepExecutor(this.workflowRef);
    return this.temporalStepExecutor;
  }

  async open(workflow: Workflow, readAtMs: number, timeoutMs?: number): Promise<void> {
    this.reporter?.onWorkflowRead(workflow);
    this.dispatch({ kind: 'opened', workflow, decodedNodes: await this.encoder.decode(workflow), readAtMs, timeoutMs });
  }

  async runActivity(input: ActivityInput, longPollTimeoutMs: number): Promise<ActivityResult> {
    const { reporter, locks, state } = this;
    if (state.closeReason) return { kind: state.closeReason };
    const { update, snapshot } = input;
    reporter?.onActivityStarted(input);
    const activity = {
      ...input,
      update: update && (reporter?.enrichUpdate(update) ?? update),
      snapshot: snapshot && { ...snapshot, update: reporter?.enrichUpdate(snapshot.update) ?? snapshot.update },
      longPollTimeoutMs,
      hasParallelismLimit: locks.hasParallelismLimit(),
      isLockResyncRequired: locks.takeResyncRequest(),
      memoryEvent: this.lease.claim(input),
    };
    this.activityResult = Promise.withResolvers();
    this.dispatch({ kind: 'activityStarted', activity });
    return this.activityResult.promise;
  }

  /** An effect can dispatch synchronously. The effects of that input run after those that are already queued. */
  dispatch(input: SessionInput): void {
    const effects = applyInput(this.state, input, this.ports.clock.now());
    if (this.effectQueue) {
      for (const effect of effects) this.effectQueue.push(effect);
      return;
    }
    this.effectQueue = effects;
    for (const effect of effects)
      this.executeEffect(effect).catch((error) => this.dispatch({ kind: 'effectFailed', effect, error }));
    this.effectQueue = undefined;
  }

  private async executeEffect(effect: Effect): Promise<void> {
    const { workflowRef, ports, host, steps, encoder, reporter } = this;
    const { cluster, clock, log } = ports;
    switch (effect.kind) {
      case 'readObject':
        return this.dispatch({ kind: 'objectRead', workflow: await getWorkflowByUid(cluster, workflowRef) });
      case 'decodeNodes':
        reporter?.onWorkflowRead(effect.workflow);
        return this.dispatch({ ...effect, kind: 'nodesDecoded', decodedNodes: await encoder.decode(effect.workflow) });
      case 'encodeStatus':
        return this.dispatch({ kind: 'statusEncoded', encodedStatus: await encoder.encode(effect) });
      case 'patchStatus': {
        const { resourceVersion } = await cluster.patch(WORKFLOWS, workflowRef, effect.patch);
        return this.dispatch({ kind: 'statusWritten', encodedStatus: effect.encodedStatus, resourceVersion });
      }
      case 'patchMetadataEntries':
        await patchMetadataEntries(ports, workflowRef, effect.metadata);
        return this.dispatch({ kind: 'metadataWritten' });
      case 'failWorkflow':
        await writeStatusFailure(cluster, effect.workflow, effect.cause);
        return this.dispatch({ kind: 'workflowFailed' });
      case 'commitStatus':
        encoder.commit(effect.encodedStatus);
        return reporter?.onStatusWritten(effect.write);
      case 'markNodesReported':
        return reporter?.markNodesReported(effect.nodes);
      case 'startStep': {
        const result = await steps.start(effect);
        const cachedPod = steps.findCachedPod(effect.request.podName);
        return this.dispatch({ ...effect, kind: 'stepStarted', result, cachedPod });
      }
      case 'attachStep': {
        const pod = await steps.attach(effect.podName);
        return this.dispatch({ ...effect, kind: 'stepAttached', pod, cachedPod: steps.findCachedPod(effect.podName) });
      }
      case 'checkStep': {
        const isBlocked = await steps.isBlocked(effect.request, effect.isDrainExempt);
        return this.dispatch({ ...effect, kind: 'stepChecked', isBlocked });
      }
      case 'stopStep':
        return steps.stop(effect.podName);
      case 'releaseSteps':
        return this.dispatch({ kind: 'stepsReleased', podNames: steps.release(effect.nodeIds) });
      case 'readReport': {
        const report = await steps.readReport(effect.pod);
        return this.dispatch({ ...effect, kind: 'reportRead', report, batchDelayMs: host.getBatchDelayMs() });
      }
      case 'startTemporalStep': {
        const { index, request, isDrainExempt } = effect;
        const result = await this.temporalSteps.start(request, isDrainExempt);
        return this.dispatch({ kind: 'temporalStepStarted', index, attempt: request.attempt, result });
      }
      case 'watchTemporalStep':
        return this.temporalSteps.watch(effect.attempt, {
          hasCapacity: () => this.state.buffer.bytes <= MAX_BUFFERED_BYTES,
          onReport: (report) => this.dispatch({ kind: 'temporalStepChanged', nodeId: effect.attempt.nodeId, report }),
        });
      case 'stopTemporalStep':
        return this.temporalSteps.stop(effect.attempt);
      case 'executeRequest': {
        const result = await executeRequest(ports, workflowRef, effect);
        return this.dispatch({ ...effect, kind: 'requestCompleted', result });
      }
      case 'sendLockUpdate':
        return this.dispatch({ kind: 'lockReplied', reply: await this.locks.send(effect) });
      case 'scheduleLockRelease':
        return this.locks.scheduleRelease();
      case 'waitForLogs':
      case 'waitForThread':
        await (effect.kind === 'waitForLogs' ? steps.waitForLogs() : this.lease.waitForThread());
        return this.dispatch({ kind: 'waitCompleted' });
      case 'setTimer': {
        const { timer, atMs } = effect;
        const onTimeout = (): void => this.dispatch({ kind: 'timerFired', timer });
        this.cancelTimers.get(timer)?.();
        if (atMs !== undefined) this.cancelTimers.set(timer, clock.setTimer(onTimeout, atMs - clock.now()));
        return;
      }
      case 'logWarning':
        return log.warn({ ...workflowRef, pod: effect.podName, cause: getErrorMessage(effect.error) }, effect.text);
      case 'reportCommandsExecuted':
        return host.onCommandsExecuted();
      case 'signalWorkflow':
        return ports.signalWorkflow(workflowRef);
      case 'completeActivity':
        return this.activityResult?.resolve(effect.result);
      case 'failActivity':
        return this.activityResult?.reject(effect.error);
      case 'closeSession':
        this.temporalStepExecutor?.close();
        this.lease.close();
        reporter?.close();
        return host.onClosed();
    }
  }
}
