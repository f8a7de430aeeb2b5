// The controller side of `tiphys drain`. The phase is a ConfigMap annotation, because Argo rejects unknown data keys.
import type { Client } from '@temporalio/client';
import type { Cluster, ObjectKey } from '../api/cluster.ts';
import { UserError } from '../api/errors.ts';
import type { ConfigMap } from '../api/index.ts';
import { DRAIN_ANNOTATION } from '../api/labels.ts';
import { CONFIG_MAPS } from '../api/resources.ts';

/** The CLI sets the first two phases. A controller sets `closed` after it has terminated every Temporal run. */
export type DrainPhase = 'holding-pods' | 'closing' | 'closed';

export function getDrainPhase(configMap: ConfigMap | undefined): string | undefined {
  return configMap?.metadata.annotations?.[DRAIN_ANNOTATION];
}

export async function setDrainPhase(cluster: Cluster, configMap: ObjectKey, phase: DrainPhase | null): Promise<void> {
  await cluster.patch(CONFIG_MAPS, configMap, { metadata: { annotations: { [DRAIN_ANNOTATION]: phase } } });
}

export class Drain {
  private readonly resolvers = Promise.withResolvers<never>();
  /** Rejects with a UserError when the controller must stop processing workflows. */
  readonly closed = this.resolvers.promise;
  private phase?: string;
  private readonly configMap: ObjectKey;

  constructor(configMap: ObjectKey) {
    this.configMap = configMap;
    this.closed.catch(() => {});
  }

  get blocksPodCreation(): boolean {
    return this.phase !== undefined;
  }

  onConfigMapChanged(configMap: ConfigMap): void {
    this.phase = getDrainPhase(configMap);
    if (this.phase !== 'closing' && this.phase !== 'closed') return;
    this.resolvers.reject(new UserError('this controller has been drained for Argo; run `tiphys drain --undo` first'));
  }

  /** Call after the worker has stopped. The state in Temporal would be stale once Argo continues the workflows. */
  async terminateRuns(cluster: Cluster, client: Client, taskQueue: string): Promise<void> {
    if (this.phase !== 'closing' && this.phase !== 'closed') return;
    await (await import('../temporal/client/termination.ts')).terminateAllWorkflows(client, taskQueue, 'tiphys drain');
    if (this.phase === 'closing') await setDrainPhase(cluster, this.configMap, 'closed');
  }
}
