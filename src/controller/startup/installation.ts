// Derives a unique task queue per installation, so that several installations can share one Temporal namespace.
//
// The installation ID is derived from the UID of a ConfigMap. Unlike a stored value, a UID is not copied when a
// cluster is cloned from a backup.

import { hash } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { ObjectKey } from '../../api/cluster.ts';
import { ignoreStatusCodes, UserError } from '../../api/errors.ts';
import { buildInstanceQuery, narrowQuery } from '../../api/instance.ts';
import { LABEL } from '../../api/labels.ts';
import { CONFIG_MAPS, PODS, WORKFLOWS } from '../../api/resources.ts';
import { claimTaskQueue, listPollerHosts } from '../../temporal/client/task-queue.ts';
import { TemporalWorkflowClient } from '../../temporal/client/workflow-client.ts';
import { getOrCreateConfigMap } from '../shared/config-maps.ts';
import type { ControllerServices } from '../shared/services.ts';

/** In the controller's namespace. It maps each installation ID to its task queue. */
export const INSTALLATION_CONFIG_MAP = 'tiphys-installation';
const INSTALLATION_ID_LENGTH = 12;

export interface InstallationOptions extends ControllerServices {
  client: Client;
  instanceID?: string;
  /** Replaces the derived task queue. */
  taskQueue?: string;
}

export interface Installation {
  taskQueue: string;
  /** Rejects if the ConfigMap is deleted, because a replica that started later would use another task queue. */
  invalidated: Promise<never>;
  stop(): void;
}

export async function openInstallation(options: InstallationOptions): Promise<Installation> {
  const key = { namespace: options.controllerNamespace, name: INSTALLATION_CONFIG_MAP };
  const taskQueue = options.taskQueue ?? (await resolveTaskQueue(options, key));
  const { promise: invalidated, reject } = Promise.withResolvers<never>();
  invalidated.catch(() => {});
  const message = `ConfigMap ${key.namespace}/${key.name} was deleted; restart the controller to derive a new installation ID`;
  const watch = options.cluster.watch(CONFIG_MAPS, key, {
    onChange(): void {},
    onRemove: (): void => reject(new UserError(message)),
  });
  await watch.synced;
  return { taskQueue, invalidated, stop: (): void => watch.stop() };
}

/** The first replica records the task queue in the ConfigMap `key`, and the other replicas read it. */
async function resolveTaskQueue(options: InstallationOptions, key: ObjectKey): Promise<string> {
  const { cluster, client, instanceID, watchedNamespace } = options;
  const { metadata, data } = await getOrCreateConfigMap(cluster, key);
  const hashInput = JSON.stringify([metadata.uid, instanceID, watchedNamespace]);
  const installationId = hash('sha256', hashInput).slice(0, INSTALLATION_ID_LENGTH);
  // Version 0.1.0 used this name. Reusing it preserves the Temporal runs and the lock workflow in a rolling upgrade.
  const legacyQueue = ['tiphys', instanceID, watchedNamespace].filter(Boolean).join('-');
  const recordedQueue = data?.[installationId];
  // Temporal may have lost the claim.
  if (recordedQueue === legacyQueue) await claimTaskQueue(client, legacyQueue, installationId);
  if (recordedQueue) return recordedQueue;

  const ownsLegacyQueue =
    (await isUsingTaskQueue(options, legacyQueue)) && (await claimTaskQueue(client, legacyQueue, installationId));
  const taskQueue = ownsLegacyQueue ? legacyQueue : `${legacyQueue}-${installationId}`;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion }, data: { [installationId]: taskQueue } };
  const isRecorded = await cluster.patch(CONFIG_MAPS, key, patch).catch(ignoreStatusCodes(409));
  return isRecorded ? taskQueue : resolveTaskQueue(options, key);
}

/** True if a pod in the controller's namespace polls `taskQueue`, or an incomplete Workflow has its run on it. */
async function isUsingTaskQueue(options: InstallationOptions, taskQueue: string): Promise<boolean> {
  const { cluster, client, controllerNamespace, instanceID, watchedNamespace } = options;
  for (const name of await listPollerHosts(client, taskQueue)) {
    if ((await cluster.list(PODS, { namespace: controllerNamespace, name })).length > 0) return true;
  }
  const incompleteUids = new Set<string | undefined>();
  const query = narrowQuery(buildInstanceQuery(instanceID, watchedNamespace), `${LABEL.completed}!=true`);
  await cluster.forEach(WORKFLOWS, query, ({ metadata }) => incompleteUids.add(metadata.uid));
  if (incompleteUids.size === 0) return false;
  for await (const { uid } of new TemporalWorkflowClient(client, taskQueue).listOpenWorkflows())
    if (incompleteUids.has(uid)) return true;
  return false;
}
