// Cluster-wide gauges. They are computed from the watches, so every replica reports the same values.
import type { Pod, Workflow } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { isCompleted } from '../../api/workflow.ts';
import type { GaugeSample } from './definitions.ts';
import { type LockUsage, parseLockUsage } from './lock-usage.ts';

const WORKFLOW_PHASES = ['Pending', 'Running', 'Succeeded', 'Failed', 'Error'];
const POD_PHASES = ['Pending', 'Running'];

interface WorkflowSummary {
  phase: string;
  hasRunningPod: boolean;
  locks?: LockUsage;
}

export class WorkflowGauges {
  private readonly workflows = new Map<string, WorkflowSummary>();

  updateWorkflow(workflow: Workflow): void {
    const { phase, conditions, synchronization } = workflow.status ?? {};
    const podCondition = Array.isArray(conditions)
      ? conditions.find((entry) => entry?.type === 'PodRunning')
      : undefined;
    this.workflows.set(workflow.metadata.uid ?? '', {
      phase: phase || 'Pending',
      hasRunningPod: podCondition?.status === 'True',
      locks: isCompleted(workflow) ? undefined : parseLockUsage(synchronization),
    });
  }

  isIncomplete(uid: string): boolean {
    const entry = this.workflows.get(uid);
    return entry !== undefined && !isTerminalPhase(entry.phase);
  }

  removeWorkflow(uid: string): void {
    this.workflows.delete(uid);
  }

  *collectSamples(pods: Iterable<Pod>): Generator<GaugeSample> {
    const workflows = [...this.workflows.values()];
    const workflowsByPhase = Map.groupBy(workflows, ({ phase }) => phase);
    const podsByPhase = Map.groupBy(pods, ({ status }) => status?.phase ?? 'Pending');
    for (const phase of WORKFLOW_PHASES) yield ['gauge', workflowsByPhase.get(phase)?.length ?? 0, { phase }];
    for (const phase of POD_PHASES) yield ['pods_gauge', podsByPhase.get(phase)?.length ?? 0, { phase }];
    for (const status of ['True', 'False']) {
      const matches = workflowsByPhase.get('Running')?.filter((entry) => entry.hasRunningPod === (status === 'True'));
      yield ['workflow_condition', matches?.length ?? 0, { type: 'PodRunning', status }];
    }
    for (const { locks } of workflows) {
      for (const labels of locks?.held.values() ?? []) yield ['locks_held', 1, labels];
      for (const labels of locks?.pending ?? []) yield ['locks_pending', 1, labels];
    }
  }
}
