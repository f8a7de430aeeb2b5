// Moves an executor task that holds large values out of its pod, which etcd limits to 1.5 MiB, into ConfigMaps.
// They are named by content and owned by the Workflow, so the steps that receive the same values share them.
import { hash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { type Cluster, isAlreadyExists } from '../../api/cluster.ts';
import type { ConfigMap, Pod } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { buildOwnerReference, CONFIG_MAPS, WORKFLOWS } from '../../api/resources.ts';
import { addMounts, addVolume, type PodOwner } from '../../pod/build/build-state.ts';
import { getPodSpec, listContainers } from '../../pod/containers.ts';
import { isTaskVariable } from '../../pod/executor-contract.ts';
import { TASK_PARTS_DIR } from '../../pod/paths.ts';

const MAX_INLINE_TASK_BYTES = 128 * 1024;
/** A ConfigMap holds 1 MiB. */
const PART_BYTES = 1_000_000;
const CACHE_OPTIONS = { maxSize: 32 * 1024 * 1024, ttl: 60_000, ttlAutopurge: true };

export interface StoredTask {
  configMaps: ConfigMap[];
  /** Set while the ConfigMaps are being created, and once they have been. */
  creation?: Promise<unknown>;
}

function buildConfigMaps(owner: PodOwner, namePrefix: string, json: string): ConfigMap[] {
  const bytes = gzipSync(json, { level: 1 });
  return Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, index) => ({
    metadata: {
      namespace: owner.namespace,
      name: `${namePrefix}-${index}`,
      labels: { [LABEL.workflow]: owner.name },
      ownerReferences: [buildOwnerReference(WORKFLOWS, owner)],
    },
    immutable: true,
    binaryData: { [index]: bytes.toString('base64', index * PART_BYTES, (index + 1) * PART_BYTES) },
  }));
}

export class TaskConfigMaps {
  private readonly tasksByNamePrefix = new LRUCache<string, StoredTask>(CACHE_OPTIONS);
  private readonly cluster: Cluster;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  /** Changes `pod` to mount its large tasks. Pass the result to `createConfigMaps` before the pod is created. */
  extractTasks(owner: PodOwner, pod: Pod): StoredTask[] {
    const spec = getPodSpec(pod);
    return listContainers(spec).flatMap((container) => {
      const taskVariables = container.env?.filter(isTaskVariable) ?? [];
      const escapedJson = taskVariables.map(({ value }) => value).join('');
      if (Buffer.byteLength(escapedJson) <= MAX_INLINE_TASK_BYTES) return [];
      const storedTask = this.getStoredTask(owner, escapedJson);
      const name = `task-${container.name}`;
      const sources = storedTask.configMaps.map(({ metadata }) => ({ configMap: { name: metadata.name } }));
      container.env = container.env?.filter((variable) => !isTaskVariable(variable));
      addVolume({ spec }, { name, projected: { sources } });
      addMounts(container, { name, mountPath: TASK_PARTS_DIR, readOnly: true });
      return [storedTask];
    });
  }

  async createConfigMaps(tasks: StoredTask[]): Promise<void> {
    for (const task of tasks) {
      task.creation ??= Promise.all(task.configMaps.map((configMap) => this.ensureConfigMap(configMap)));
      try {
        await task.creation;
      } catch (error) {
        task.creation = undefined;
        throw error;
      }
    }
  }

  private getStoredTask(owner: PodOwner, escapedJson: string): StoredTask {
    const namePrefix = `tiphys-task-${hash('sha256', owner.uid + escapedJson).slice(0, 32)}`;
    const cachedTask = this.tasksByNamePrefix.get(namePrefix);
    if (cachedTask) return cachedTask;
    const json = escapedJson.replaceAll('$$', () => '$');
    const storedTask = { configMaps: buildConfigMaps(owner, namePrefix, json) };
    this.tasksByNamePrefix.set(namePrefix, storedTask, { size: escapedJson.length });
    return storedTask;
  }

  private async ensureConfigMap(configMap: ConfigMap): Promise<void> {
    try {
      await this.cluster.create(CONFIG_MAPS, configMap);
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
    }
  }
}
