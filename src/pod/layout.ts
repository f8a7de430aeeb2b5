// The template properties needed to assess a pod. They are stored in an annotation, so that any replica can read them.
import type { Pod } from '../api/index.ts';
import { LAYOUT_ANNOTATION } from '../api/labels.ts';
import { MAIN_CONTAINER } from './executor-contract.ts';

/** Kubernetes' default. */
export const DEFAULT_GRACE_SECONDS = 30;

/** A pod with only `main` has no annotation. */
export interface PodLayout {
  /** The members of a container set. */
  members?: string[];
  /** The executor stops these. Any other container was injected, and is stopped when the pod is released. */
  sidecars?: string[];
  daemon?: true;
  /** A `postStart` hook installs the shim, and `main` is the user's only container. */
  shimByHook?: true;
  /** The template kind, if `main` is the executor. */
  runs?: 'resource' | 'data' | 'http' | 'plugin';
  /** Argo created the pod, so its outputs are in a WorkflowTaskResult. `executor` is the container that saves them. */
  argo?: { executor?: string };
}

export function parsePodLayout(pod: Pod): PodLayout {
  return JSON.parse(pod.metadata.annotations?.[LAYOUT_ANNOTATION] ?? '{}');
}

export function getMainContainerNames(layout: PodLayout): string[] {
  return layout.members ?? [MAIN_CONTAINER];
}
