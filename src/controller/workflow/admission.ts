// Converts a Workflow object to the engine's input, or rejects it with a phase and message.
import { randomBytes } from 'node:crypto';
import { buildRepositoryLocation } from '../../api/artifacts/location.ts';
import type { Cluster } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow, WorkflowSpec } from '../../api/index.ts';
import { applyMergePatch } from '../../api/json/merge-patch.ts';
import {
  ANNOTATION,
  FINALIZER,
  INHERITED_SPEC_ANNOTATION,
  LABEL,
  MANIFEST_ANNOTATION,
  STUBS_ANNOTATION,
  TICKET_ANNOTATION,
} from '../../api/labels.ts';
import { DEFAULT_BUDGET, type WorkflowBudget } from '../../api/limits/budget.ts';
import { getIdentity, isPartialStatus, type Nodes } from '../../api/workflow.ts';
import type { EngineInput } from '../../engine/index.ts';
import { parseStubs } from '../../rerun/annotations.ts';
import { admitWorkflow } from '../../spec/admit.ts';
import { needsArtifactFinalizer } from '../../spec/artifact-gc.ts';
import { formatInheritedSpec } from '../../spec/effective-spec.ts';
import { createTemplateFetcher } from '../../spec/template-fetcher.ts';
import type { Persistence } from '../../storage/database/index.ts';
import { expandChunkedStatus } from '../../storage/nodes/chunks/chunked-status.ts';
import { isPermanentError } from '../../storage/nodes/errors.ts';
import { readNodes } from '../../storage/nodes/node-storage.ts';
import type { LockReconciler } from '../locks/reconciler.ts';
import { getMutableSpecFields } from '../shared/mutable-spec.ts';
import type { ArtifactRepositories } from './artifact-repositories.ts';

export interface AdmissionServices {
  cluster: Cluster;
  getConfig: () => ControllerConfig;
  repositories: ArtifactRepositories;
  locks: LockReconciler;
  persistence?: Persistence;
  budget?: WorkflowBudget;
}

export type Rejection = { phase: 'Failed' | 'Error'; message: string };
export type AdmissionResult = { ok: true; start: EngineInput } | ({ ok: false } & Rejection);

const DEFAULT_MAX_POD_RESTARTS = 3;
const SUMMARY_STATUS_MESSAGE =
  'cannot restart from a status that is only a summary, which omits the completed steps; resubmit the workflow to run every step';

/** @throws ClusterError if an API request fails transiently. */
export async function admitWorkflowObject(services: AdmissionServices, object: Workflow): Promise<AdmissionResult> {
  const config = services.getConfig();
  const workflowRef = getIdentity(object);
  const admission = await admitWorkflow(object, {
    workflowDefaults: config.workflowDefaults as Partial<Workflow>,
    fetchTemplate: createTemplateFetcher(services.cluster, workflowRef.namespace),
    templateReferencing: config.workflowRestrictions?.templateReferencing,
  });
  if (!admission.ok) return admission;
  const { workflow, spec, baseSpec, stored, storedSpec } = admission;

  const stubs = parseStubs(workflow);
  if (stubs === null) return { ok: false, phase: 'Failed', message: `the annotation ${STUBS_ANNOTATION} is malformed` };

  let expandedWorkflow: Workflow;
  let nodes: Nodes;
  try {
    expandedWorkflow = await expandChunkedStatus(object, services);
    // Go clients write `null` for a time that is not set.
    nodes = applyMergePatch({}, await readNodes(expandedWorkflow, services));
  } catch (error) {
    if (!isPermanentError(error)) throw error;
    return { ok: false, phase: 'Error', message: `cannot read the workflow's nodes: ${getErrorMessage(error)}` };
  }
  const { labels = {}, creationTimestamp = '' } = workflow.metadata;
  // The ticket grants access to the history, so it must not be recorded in the history or exposed to a step.
  const { [TICKET_ANNOTATION]: _, [MANIFEST_ANNOTATION]: __, ...annotations } = workflow.metadata.annotations ?? {};
  if (isPartialStatus(expandedWorkflow)) return { ok: false, phase: 'Error', message: SUMMARY_STATUS_MESSAGE };

  const storedRepository = workflow.status?.artifactRepositoryRef;
  const resolution = storedRepository?.artifactRepository
    ? { ok: true as const, status: storedRepository, repository: storedRepository.artifactRepository }
    : await services.repositories.resolve(workflowRef.namespace, spec.artifactRepositoryRef);
  if (!resolution.ok) return { ok: false, phase: 'Error', message: resolution.message };

  const metadata = {
    finalizers:
      needsArtifactFinalizer(spec, stored) && !object.metadata.deletionTimestamp ? [FINALIZER.artifactGC] : undefined,
    labels: { ...admission.metadata.labels, ...buildTemplateLabel(workflow.spec) },
    annotations: {
      ...admission.metadata.annotations,
      [ANNOTATION.podNameFormat]: annotations[ANNOTATION.podNameFormat] ?? 'v2',
      [INHERITED_SPEC_ANNOTATION]: formatInheritedSpec(workflow, baseSpec),
    },
  };
  const status = {
    artifactRepositoryRef: resolution.status,
    // A retried workflow completes again, so the `OnWorkflowCompletion` strategy must run again.
    ...(workflow.status?.artifactGCStatus?.strategiesProcessed && { artifactGCStatus: null }),
  };
  const restartConfig = config.failedPodRestart;
  const start: EngineInput = {
    workflow: { ...workflowRef, creationTimestamp, labels, annotations },
    spec,
    stored,
    controls: getMutableSpecFields(object),
    inheritedLimits: { activeDeadlineSeconds: baseSpec?.activeDeadlineSeconds, parallelism: baseSpec?.parallelism },
    admitted: { metadata, storesSpec: storedSpec !== undefined, status },
    repository: buildRepositoryLocation(resolution.repository),
    earlier: { startedAt: workflow.status?.startedAt, nodes, outputs: expandedWorkflow.status?.outputs },
    stubs,
    seed: randomBytes(32).toString('base64'),
    policy: {
      queued: services.locks.limits.hasParallelismLimit(workflowRef.namespace),
      transientErrorPattern: process.env.TRANSIENT_ERROR_PATTERN,
      maxPodRestarts: restartConfig?.enabled ? (restartConfig.maxRestarts ?? DEFAULT_MAX_POD_RESTARTS) : 0,
      budget: services.budget ?? DEFAULT_BUDGET,
    },
  };
  return { ok: true, start };
}

function buildTemplateLabel({ workflowTemplateRef: reference }: WorkflowSpec): Record<string, string> {
  if (!reference?.name) return {};
  return { [reference.clusterScope ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate]: reference.name };
}
