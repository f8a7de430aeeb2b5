// Shows the state of one Temporal run to Temporal's clients: queries, current details and search attributes.
import { defineQuery, setHandler, upsertSearchAttributes } from '@temporalio/workflow';
import type { NodePhase } from '../../../api/index.ts';
import { WORKFLOW_NODE } from '../../../api/node-names.ts';
import { type EngineState, findNode } from '../../../engine/index.ts';
import { toPlaintextValue } from '../../codec/plaintext.ts';
import type { WorkflowInput } from '../../contract.ts';
import type { StoredOutcome } from '../../visibility/protocol.ts';
import { DETAILED_STATUS_QUERY, STATUS_QUERY } from '../../visibility/protocol.ts';
import {
  buildInitialSearchAttributes,
  buildSearchAttributes,
  type IndexedWorkflow,
  type SearchAttributeValues,
  toIndexedWorkflow,
} from '../../visibility/search-attributes.ts';
import { buildStatusReport, formatCurrentDetails, type StatusReport } from '../../visibility/status-report.ts';
import { setDetailsFormatter } from './interceptors.ts';

export class RunView {
  /** Undefined until the workflow is loaded. */
  state?: EngineState;
  /** The phase of a Workflow that completed without this run's engine. */
  private storedPhase?: NodePhase;
  /** `workflowInfo` is not deterministic: Temporal omits an attribute from histories once it is unregistered. */
  private writtenAttributes: SearchAttributeValues;
  private readonly input: WorkflowInput;

  /** Call from the root scope, before anything is awaited. */
  constructor(input: WorkflowInput) {
    const { start, searchAttributeNames } = input.offer ?? {};
    this.input = input;
    this.writtenAttributes =
      start && searchAttributeNames ? buildInitialSearchAttributes(start, searchAttributeNames) : {};
    setHandler(defineQuery(STATUS_QUERY), () => toPlaintextValue(this.buildReport(false)), {
      description: 'The phase, the progress, and what each incomplete node awaits',
    });
    setHandler(defineQuery(DETAILED_STATUS_QUERY), () => this.buildReport(true), {
      description: 'The status with node names, messages and lock names. It is encrypted',
    });
    setDetailsFormatter(() => formatCurrentDetails(this.buildReport(false)));
  }

  /**
   * Call immediately after the activity that returned `registeredNames`. If Temporal rejects an attribute that has
   * been unregistered, it discards that result with the task, and the retried activity returns the current names.
   */
  indexState(state: EngineState, registeredNames: string[] | undefined): void {
    const phase = findNode(state, WORKFLOW_NODE)?.status.phase;
    if (registeredNames) this.upsertChanges(toIndexedWorkflow(state, phase), registeredNames);
    else this.writtenAttributes = {};
  }

  /** Like `indexState`, call this immediately after the activity. */
  indexStoredOutcome({ outcome, labels, searchAttributeNames = [] }: StoredOutcome): void {
    this.storedPhase = outcome?.result.phase;
    this.upsertChanges({ namespace: this.input.run.namespace, labels, phase: this.storedPhase }, searchAttributeNames);
  }

  private upsertChanges(workflow: IndexedWorkflow, registeredNames: string[]): void {
    const attributes = buildSearchAttributes(workflow, registeredNames);
    const changes = Object.entries(attributes).filter(([name, [value]]) => this.writtenAttributes[name]?.[0] !== value);
    this.writtenAttributes = attributes;
    if (changes.length > 0) upsertSearchAttributes(Object.fromEntries(changes));
  }

  private buildReport(isDetailed: boolean): StatusReport {
    const { state, storedPhase, input } = this;
    const emptyReport = { phase: storedPhase ?? 'Pending', incompleteNodeCount: 0, nodes: [] };
    const report = state && !storedPhase ? buildStatusReport(state, isDetailed) : emptyReport;
    return { ...report, isCancellationRejected: input.isCancellationRejected };
  }
}
