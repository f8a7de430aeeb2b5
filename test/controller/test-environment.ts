// Controllers on a real Temporal server and an in-memory object store. The tests set the pods' status.

import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { LABEL } from '../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../src/api/resources.ts';
import { parseYaml } from '../../src/api/yaml/parse.ts';
import { startController } from '../../src/controller/index.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { readNodes } from '../../src/storage/nodes/node-storage.ts';
import { silentLog } from '../support/log.ts';
import { waitUntil } from '../support/wait-until.ts';

export const NAMESPACE = 'team';
export const workflowBundle = path.resolve(process.env.TIPHYS_DIST ?? 'dist', 'workflows.js');
const LEAF_TEMPLATES = parseYaml(`
- {name: work, container: {image: i, command: [c]}}
- {name: gate, suspend: {}}
`);

export { waitUntil };

/** Returns a proxy of `cluster` that calls `methods` in place of the methods of the same names. */
export function overrideMethods(cluster, methods) {
  return new Proxy(cluster, { get: (target, key) => methods[key] ?? target[key].bind(target) });
}

/** Returns an environment that stops when the test of `context` finishes. */
export function createEnvironment({ address }, { onTestFinished }, cluster = undefined) {
  const environment = new ControllerTestEnvironment(address, cluster);
  onTestFinished(() => environment.stop());
  return environment;
}

export class ControllerTestEnvironment {
  taskQueue = randomUUID();
  /** One entry per pod creation, so a pod that was created twice appears twice. */
  createdPodNames = [];
  /** Whether pods succeed as soon as they exist. */
  shouldCompletePods = true;
  #controllers = new Set();

  constructor(address, cluster = new ObjectStore()) {
    this.cluster = cluster;
    this.address = address;
    const observedUids = new Set();
    this.cluster.watch(
      PODS,
      {},
      {
        onChange: ({ metadata: { uid, name } }) => {
          if (observedUids.has(uid)) return;
          observedUids.add(uid);
          this.createdPodNames.push(name);
          if (this.shouldCompletePods) void this.completePod(name);
        },
        onRemove() {},
      },
    );
  }

  /** Pass a proxy as `cluster` to intercept the controller's requests. */
  async startController(cluster = this.cluster, options = {}) {
    const temporal = { address: this.address, taskQueue: this.taskQueue, workflowBundle };
    const controller = await startController({
      cluster,
      namespace: 'argo',
      temporal,
      executorImage: 'executor',
      log: silentLog,
      ...options,
    });
    this.#controllers.add(controller);
    return controller;
  }

  async stop() {
    for (const controller of this.#controllers) await controller.stop();
  }

  /** Creates a Workflow whose entrypoint is `mainTemplateYaml`, with the templates `work` and `gate`. */
  submitWorkflow(mainTemplateYaml, spec = {}, name = 'wf') {
    const templates = [{ name: 'main', ...parseYaml(mainTemplateYaml) }, ...LEAF_TEMPLATES];
    return this.cluster.create(WORKFLOWS, {
      metadata: { namespace: NAMESPACE, name },
      spec: { entrypoint: 'main', templates, ...spec },
    });
  }

  getWorkflow(name = 'wf') {
    return this.cluster.get(WORKFLOWS, { namespace: NAMESPACE, name });
  }

  patchWorkflow(patch, name = 'wf') {
    return this.cluster.patch(WORKFLOWS, { namespace: NAMESPACE, name }, patch);
  }

  waitForCompletion(name = 'wf') {
    return waitUntil(async () => {
      const workflow = await this.getWorkflow(name);
      if (workflow.metadata.labels?.[LABEL.completed] !== 'true')
        throw new Error(`${name} is ${JSON.stringify(workflow.status)}`.slice(0, 2000));
      return workflow;
    });
  }

  waitForNode(displayName, phase) {
    return waitUntil(async () => {
      const nodes = await readNodes(await this.getWorkflow(), { cluster: this.cluster });
      const node = Object.values(nodes).find((candidate) => candidate.displayName === displayName);
      if (node?.phase !== phase) throw new Error(`${displayName} is ${node?.phase}, expected ${phase}`);
      return node;
    });
  }

  async waitForPod(index) {
    await waitUntil(() => {
      if (this.createdPodNames.length <= index)
        throw new Error(`no pod at index ${index} in [${this.createdPodNames}]`);
    });
    return this.createdPodNames[index];
  }

  getPod(name) {
    return this.cluster.get(PODS, { namespace: NAMESPACE, name });
  }

  runPod(name) {
    return this.#setStatus(name, 'Running', { running: {} });
  }

  completePod(name, exitCode = 0) {
    return this.#setStatus(name, exitCode ? 'Failed' : 'Succeeded', {
      terminated: {
        finishedAt: new Date(Date.now() - 60_000).toISOString(),
        exitCode,
        reason: exitCode ? 'Error' : 'Completed',
      },
    });
  }

  #setStatus(name, phase, state) {
    return this.cluster.patch(
      PODS,
      { namespace: NAMESPACE, name },
      { status: { phase, containerStatuses: [{ name: 'main', state }] } },
    );
  }
}
