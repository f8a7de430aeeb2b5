import { applyMergePatch } from '../../../src/api/json/merge-patch.ts';
import { parseRerunRequests } from '../../../src/rerun/annotations.ts';
import { cloneJson, Simulation } from '../../engine/support/simulator.ts';

/** A `WorkflowHandle` whose Workflow is in memory and is executed by the engine's simulator. */
export class SimulatedHandle {
  key = { namespace: 'team', name: 'wf', uid: 'uid-1' };
  backend = { kind: 'cluster' };

  /** Simulates `workflow` for `durationSeconds`, or to completion. `options` are passed to the simulator. */
  static async create(workflow, options = {}, durationSeconds = Infinity) {
    const handle = new SimulatedHandle();
    const metadata = { ...workflow.metadata, ...handle.key, creationTimestamp: '2030-01-02T03:04:05Z' };
    handle.object = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', ...workflow, metadata };
    handle.options = options;
    await handle.simulate({}, durationSeconds);
    return handle;
  }

  /** Continues the Workflow from its status, and returns the simulation. */
  async simulate(options = {}, durationSeconds = Infinity) {
    const { object } = this;
    const restartOptions = { previousStatus: object.status, repairs: parseRerunRequests(object) };
    const simulation = await Simulation.start(cloneJson(object), { ...this.options, ...restartOptions, ...options });
    this.object = applyMergePatch(object, { status: cloneJson(simulation.run(durationSeconds).status) });
    return simulation;
  }

  read = async () => cloneJson(this.object);
  readStored = this.read;
  expandStatus = async (storedWorkflow) => storedWorkflow;
  appendStatusEdit = async () => undefined;
  isInterrupted = async () => false;

  async patch(patch) {
    this.object = applyMergePatch(this.object, cloneJson(patch));
  }

  accessObjects(callback) {
    const getObject = async ({ kind }, { name }) =>
      this.options.templates?.find((template) => template.kind === kind && template.metadata.name === name);
    return callback({ get: getObject, list: async () => [] });
  }
}
