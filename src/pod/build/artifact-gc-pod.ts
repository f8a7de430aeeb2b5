// The pod that deletes a workflow's artifacts. It uses its namespace's Secrets, never the controller's permissions.
import { resolveArtifactLocation } from '../../api/artifacts/location.ts';
import type { LocalObjectReference, Metadata, Pod, PodSpec } from '../../api/index.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { ARGO_API_VERSION, WORKFLOWS } from '../../api/resources.ts';
import { type DeleteTask, encodeTaskEnvVars, MAIN_CONTAINER } from '../executor-contract.ts';
import { addEnvVars, type PodContext } from './build-state.ts';
import { buildExecutorContainer, RESTRICTED_SECURITY_CONTEXT } from './executor-containers.ts';
import { addArtifactMounts } from './executor-tasks.ts';
import { buildOwnerLabels } from './metadata.ts';
import { applyPodSpecPatch } from './patches.ts';

export const ARTIFACT_GC_COMPONENT = 'artifact-gc';
/** Set so that a namespace with a quota admits the pod. */
const DEFAULT_RESOURCES = { requests: { cpu: '50m', memory: '64Mi' }, limits: { cpu: '1', memory: '256Mi' } };

export interface ArtifactGCRequest {
  podName: string;
  strategy: string;
  task: DeleteTask;
  serviceAccountName?: string;
  podMetadata?: Metadata;
  podSpecPatch?: string;
  imagePullSecrets?: LocalObjectReference[];
}

/** @throws UserError if `podSpecPatch` cannot be applied. */
export function buildArtifactGCPod(
  context: Pick<PodContext, 'owner' | 'config' | 'executorImage'>,
  { podName, strategy, task, serviceAccountName, podMetadata, podSpecPatch, imagePullSecrets }: ArtifactGCRequest,
): Pod {
  const main = buildExecutorContainer({ ...context, layout: {} }, MAIN_CONTAINER);
  main.securityContext ??= RESTRICTED_SECURITY_CONTEXT;
  main.resources ??= DEFAULT_RESOURCES;
  addEnvVars(main, ...encodeTaskEnvVars(task));
  const spec: PodSpec = { restartPolicy: 'Never', containers: [main], imagePullSecrets };
  const locations = task.artifacts.map((artifact) => resolveArtifactLocation(artifact, task.repository));
  addArtifactMounts({ spec }, main, locations);
  const { namespace, name, uid } = context.owner;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: podName,
      namespace,
      labels: { ...podMetadata?.labels, ...buildOwnerLabels(context), [LABEL.component]: ARTIFACT_GC_COMPONENT },
      annotations: { ...podMetadata?.annotations, [ANNOTATION.artifactGCStrategy]: strategy },
      ownerReferences: [{ apiVersion: ARGO_API_VERSION, kind: WORKFLOWS.kind, name, uid }],
    },
    spec: {
      ...applyPodSpecPatch(spec, podSpecPatch, 'artifactGC.podSpecPatch'),
      ...(serviceAccountName && { serviceAccountName }),
    },
  };
}
