// The exported names are the workflow types, which histories store.
export { runNexusOperation as nexusRun } from '../nexus/workflow.ts';
export { runWorkflow } from './event-loop.ts';
export { runLockManager as lockActor } from './lock-manager.ts';

/** Does nothing. Its history stores its input, which is a part of an external payload. */
async function storePayload(): Promise<void> {}

export { storePayload as storedPayload };
