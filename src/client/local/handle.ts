// Reads a local run from its files. Writes go through its process, or directly to its directory if it has none.
import { existsSync, statSync } from 'node:fs';
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { readObjectFile } from '../../local/object-files.ts';
import { getLogFilePath, type RunDirectory } from '../../local/run-directory.ts';
import { isRunDirectoryLocked } from '../../local/run-lock.ts';
import { type LocalBackend, type ObjectClient, type PodLogRequest, WorkflowHandle } from '../handle.ts';
import { sleepUnlessAborted } from '../watch.ts';
import { readLogFile } from './log-file.ts';

const POLL_INTERVAL_MS = 100;
const CONTAINER_NAME_PATTERN = /^[a-z0-9-]+$/;

export class LocalWorkflowHandle extends WorkflowHandle {
  readonly backend: LocalBackend;
  readonly #workflowFile: string;

  constructor(directory: RunDirectory, workflowFile: string, workflow: Workflow) {
    super(workflow);
    this.backend = { kind: 'local', directory };
    this.#workflowFile = workflowFile;
  }

  async isInterrupted(): Promise<boolean> {
    // The lock is checked before the phase, so a run that completes in between is not reported as interrupted.
    if (await isRunDirectoryLocked(this.backend.directory)) return false;
    const workflow = await this.findStored();
    return workflow !== undefined && !isTerminalPhase(workflow.status?.phase);
  }

  async accessObjects<T>(useClient: (client: ObjectClient) => Promise<T>): Promise<T> {
    const { directory } = this.backend;
    const connection = await (await import('./connection.ts')).connectToRun(directory);
    if ('process' in connection) return useClient(connection.process);
    try {
      return await useClient(new (await import('../../local/object-store.ts')).ObjectStore(directory.objects));
    } finally {
      connection.lock.release();
    }
  }

  async delete(): Promise<void> {
    await (await import('./delete-run.ts')).deleteRun(this.backend.directory);
  }

  protected async findStored(): Promise<Workflow | undefined> {
    try {
      return readObjectFile(this.#workflowFile).object as Workflow;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  protected async *watchStored(signal?: AbortSignal): AsyncGenerator<Workflow> {
    let lastVersion: string | undefined;
    do {
      const stats = statSync(this.#workflowFile, { throwIfNoEntry: false });
      const version = `${stats?.ino} ${stats?.mtimeMs}`;
      if (version === lastVersion) continue;
      lastVersion = version;
      const workflow = await this.findStored();
      if (!workflow) return;
      yield workflow;
    } while (await sleepUnlessAborted(POLL_INTERVAL_MS, signal));
  }

  protected override async hasContainerExited(request: PodLogRequest): Promise<boolean> {
    if (!(await isRunDirectoryLocked(this.backend.directory))) return true;
    return super.hasContainerExited(request).catch(() => true);
  }

  protected async openLog(request: PodLogRequest): Promise<AsyncIterable<string> | undefined> {
    const { podName, container, follow, tailLines, signal } = request;
    if (!CONTAINER_NAME_PATTERN.test(container)) throw new UserError(`invalid container name "${container}"`);
    const file = getLogFilePath(this.backend.directory, podName, container);
    const waitForData = async (): Promise<boolean> =>
      follow === true &&
      (await sleepUnlessAborted(POLL_INTERVAL_MS, signal)) &&
      !(await this.hasContainerExited(request));
    while (!existsSync(file) && (await waitForData()));
    return existsSync(file) ? readLogFile(file, tailLines, waitForData) : undefined;
  }
}
