// Caches an image's user as earlier steps reported it, which needs no registry and resolves a non-numeric `USER`.
import { LRUCache } from 'lru-cache';
import type { Pod } from '../../../api/index.ts';
import type { PodBuildState, PodOwner, UserIds } from '../../../pod/build/build-state.ts';
import { findImageOfReportedUser, parseImageUser } from '../../../pod/build/input-owner.ts';
import { WAIT_CONTAINER } from '../../../pod/executor-contract.ts';
import { parseTaskOutcome } from '../../../pod/status/container-results.ts';

const MAX_CACHE_ENTRIES = 16_384;

/** The key includes the workflow UID, because a step can forge its report and a tag can move. */
function buildImageKey({ uid }: PodOwner, image: string): string {
  return `${uid} ${image}`;
}

export class ReportedImageUsers {
  /** Keyed by `namespace/name`. */
  private readonly imageKeysByPod = new LRUCache<string, string>({ max: MAX_CACHE_ENTRIES });
  private readonly usersByImageKey = new LRUCache<string, UserIds>({ max: MAX_CACHE_ENTRIES });

  /** Call for each pod before it is created. */
  registerPod(buildState: PodBuildState): void {
    const image = findImageOfReportedUser(buildState);
    const podKey = `${buildState.owner.namespace}/${buildState.request.podName}`;
    if (image) this.imageKeysByPod.set(podKey, buildImageKey(buildState.owner, image));
    else this.imageKeysByPod.delete(podKey);
  }

  /** Stores the user in the termination message of `pod`, if it has one. */
  recordUser(pod: Pod): void {
    const imageKey = this.imageKeysByPod.get(`${pod.metadata.namespace}/${pod.metadata.name}`);
    const user = imageKey && parseImageUser(parseTaskOutcome(pod, WAIT_CONTAINER)?.mainUser);
    if (imageKey && user) this.usersByImageKey.set(imageKey, user);
  }

  findUser(owner: PodOwner, image: string): UserIds | undefined {
    return this.usersByImageKey.get(buildImageKey(owner, image));
  }
}
