// Selects the artifacts that are due for deletion, and assigns them to GC pods.

import { hash } from 'node:crypto';
import { buildRepositoryLocation, hasLocationOrKey, normalizePodOutput } from '../../api/artifacts/location.ts';
import type { Artifact, Workflow, WorkflowSpec } from '../../api/index.ts';
import { FINALIZER } from '../../api/labels.ts';
import type { Nodes } from '../../api/workflow.ts';
import { isCompleted } from '../../api/workflow.ts';
import type { ArtifactGCRequest } from '../../pod/build/artifact-gc-pod.ts';
import type { GCStrategy } from '../../spec/artifact-gc.ts';
import { findArtifactStrategy, needsArtifactFinalizer, ON_COMPLETION, ON_DELETION } from '../../spec/artifact-gc.ts';
import { getEffectiveSpec } from '../../spec/effective-spec.ts';

/** Bounds a GC pod's environment, which holds its task, and its termination message, which lists the deletions. */
const BATCH_LIMITS = { artifacts: 1000, characters: 300_000 };
/** Leaves space for the suffix of the pod name. */
const MAX_NAME_PREFIX_LENGTH = 220;

export interface CollectableArtifact {
  nodeId: string;
  /** A reference into the node's outputs, not a copy. */
  artifact: Artifact;
  strategy: GCStrategy;
}

export interface Batch {
  request: ArtifactGCRequest;
  /** In the order of the task's artifacts. */
  items: CollectableArtifact[];
}

/**
 * Version 0.1.0 did not record a workflow's defaults. `currentDefaults` applies only if the recorded spec does not
 * require the workflow's finalizer, so that a default that was set later never deletes artifacts.
 */
export function getArtifactGCSpec(workflow: Workflow, currentDefaults: WorkflowSpec | undefined): WorkflowSpec {
  const spec = getEffectiveSpec(workflow);
  const requiresFinalizer = needsArtifactFinalizer(spec, workflow.status?.storedTemplates);
  return requiresFinalizer ? spec : getEffectiveSpec(workflow, currentDefaults);
}

/** No strategy is due before completion: the steps of a workflow that is being deleted may still save artifacts. */
export function findDueStrategy(workflow: Workflow): GCStrategy | undefined {
  if (!isCompleted(workflow) || !workflow.metadata.finalizers?.includes(FINALIZER.artifactGC)) return undefined;
  return workflow.metadata.deletionTimestamp ? ON_DELETION : ON_COMPLETION;
}

/** `ON_DELETION` also covers the artifacts that `ON_COMPLETION` failed to delete. */
export function isArtifactDue({ strategy }: CollectableArtifact, dueStrategy: GCStrategy): boolean {
  return dueStrategy === ON_DELETION || strategy === dueStrategy;
}

/** Reads only Pod nodes, because other nodes repeat their outputs. */
export function listCollectableArtifacts(nodes: Nodes, spec: WorkflowSpec): CollectableArtifact[] {
  return Object.keys(nodes)
    .sort()
    .flatMap((nodeId) =>
      (nodes[nodeId]?.type === 'Pod' ? (nodes[nodeId].outputs?.artifacts ?? []) : []).flatMap((artifact) => {
        const strategy = findArtifactStrategy(artifact, spec);
        return strategy && !artifact.deleted && hasLocationOrKey(artifact) ? [{ nodeId, artifact, strategy }] : [];
      }),
    );
}

/** The fields that determine a pod's permissions in the artifact store. */
type PodIdentity = Pick<ArtifactGCRequest, 'serviceAccountName' | 'podMetadata'>;

function getPodIdentity({ artifactGC }: Artifact, { artifactGC: workflowGC }: WorkflowSpec): PodIdentity {
  return {
    serviceAccountName: artifactGC?.serviceAccountName || workflowGC?.serviceAccountName,
    podMetadata: {
      labels: { ...workflowGC?.podMetadata?.labels, ...artifactGC?.podMetadata?.labels },
      annotations: { ...workflowGC?.podMetadata?.annotations, ...artifactGC?.podMetadata?.annotations },
    },
  };
}

interface ArtifactGroup {
  identity: PodIdentity;
  items: CollectableArtifact[];
  characterCount: number;
}

function groupByIdentity(items: CollectableArtifact[], spec: WorkflowSpec): ArtifactGroup[] {
  const groups: ArtifactGroup[] = [];
  const openGroups = new Map<string, ArtifactGroup>();
  for (const item of items) {
    const identity = getPodIdentity(item.artifact, spec);
    const key = JSON.stringify(identity);
    let group = openGroups.get(key);
    if (!group || group.items.length === BATCH_LIMITS.artifacts || group.characterCount > BATCH_LIMITS.characters) {
      group = { identity, items: [], characterCount: 0 };
      openGroups.set(key, group);
      groups.push(group);
    }
    group.items.push(item);
    group.characterCount += JSON.stringify(item.artifact).length;
  }
  return groups;
}

/** A pod name is a hash of the artifacts to delete, so every replica derives the same names, also after a restart. */
export function planBatches(workflow: Workflow, spec: WorkflowSpec, nodes: Nodes, strategy: GCStrategy): Batch[] {
  const dueArtifacts = listCollectableArtifacts(nodes, spec).filter((item) => isArtifactDue(item, strategy));
  const { name = '', uid } = workflow.metadata;
  const repository = buildRepositoryLocation(workflow.status?.artifactRepositoryRef?.artifactRepository);
  const prefix = `${name.slice(0, MAX_NAME_PREFIX_LENGTH)}-artgc-${strategy === ON_COMPLETION ? 'wfcomp' : 'wfdel'}`;
  return groupByIdentity(dueArtifacts, spec).map(({ identity, items }) => {
    // A retry saves the same artifacts again. `finishedAt` prevents the reuse of the earlier GC pod.
    const artifactKeys = items.map(({ nodeId, artifact }) => [nodeId, artifact.name]);
    const hashInput = JSON.stringify([uid, workflow.status?.finishedAt, artifactKeys]);
    const request: ArtifactGCRequest = {
      ...identity,
      podName: `${prefix}-${hash('sha256', hashInput, 'buffer').readUInt32BE()}`,
      strategy,
      task: { kind: 'delete', repository, artifacts: items.map(({ artifact }) => normalizePodOutput(artifact)) },
      podSpecPatch: spec.artifactGC?.podSpecPatch,
      imagePullSecrets: spec.imagePullSecrets,
    };
    return { request, items };
  });
}
