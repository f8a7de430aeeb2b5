// The public API of the npm package.
import { UserError } from '../api/errors.ts';
import { fetchHistory } from '../client/history.ts';
import { readHistoryFile } from '../client/history-file.ts';
import { lintFiles } from '../client/manifests/lint.ts';
import { readRunInput } from '../client/manifests/run-input.ts';
import { RUNTIME_CHOICES } from '../local/runtimes/runtime.ts';
import { parseHistory } from '../replay/history.ts';
import { Replayer } from '../replay/replayer.ts';
import { startLocalRun } from '../standalone/execution.ts';
import { createSnapshot, getNodeByName } from './snapshot.ts';
import type { LintResult, Paths, ReplayOptions, ReplayResult, RunOptions, RunResult } from './types.ts';

export type * from './types.ts';

function toAssignments(values: object = {}): string[] {
  return Object.entries(values).map(([name, value]) => {
    if (['string', 'number', 'boolean'].includes(typeof value)) return `${name}=${value}`;
    throw new UserError(`the value of "${name}" must be a string, a number or a boolean`);
  });
}

/** Checks workflows, templates and cron workflows, as `tiphys lint` does. */
export async function lint(paths: Paths): Promise<LintResult> {
  const { valid, problems } = await lintFiles([paths].flat());
  return { valid, problems };
}

/**
 * Runs a workflow on this machine, as `tiphys run` does, and resolves when it completes, in any phase.
 * Rejects if the workflow is invalid or no container runtime is available.
 */
export async function run(paths: Paths, options: RunOptions = {}): Promise<RunResult> {
  const { parameters, stubs, entrypoint, runtime, maxPods, temporalAddress, temporalNamespace, signal } = options;
  if (maxPods !== undefined && !(Number.isInteger(maxPods) && maxPods > 0)) {
    throw new UserError('maxPods must be a positive integer');
  }
  if (runtime !== undefined && !RUNTIME_CHOICES.includes(runtime)) {
    throw new UserError(`runtime must be one of ${RUNTIME_CHOICES.join(', ')}`);
  }
  const flags = { parameter: toAssignments(parameters), stub: toAssignments(stubs), entrypoint };
  const input = await readRunInput([paths].flat(), flags);
  const { workflow, handle, directory } = await startLocalRun(input, {
    runtime,
    maxPods,
    temporalAddress,
    temporalNamespace,
    killSignal: signal,
  });
  signal?.throwIfAborted();
  return {
    ...createSnapshot(workflow),
    folder: directory.root,
    async logs(node: string): Promise<string> {
      const batches = await Array.fromAsync(handle.readLogs(getNodeByName(workflow, node)));
      return batches.flatMap((lines) => lines.map((line) => `${line}\n`)).join('');
    },
    history: (): Promise<object> => fetchHistory(handle),
    delete: (): Promise<void> => handle.delete(),
  };
}

/** Replays a history object or file through the engine. It starts no server and runs no step. */
export async function replay(history: string | object, { at }: ReplayOptions = {}): Promise<ReplayResult> {
  if (at instanceof Date && Number.isNaN(at.getTime())) throw new UserError('at is an invalid Date');
  const replayer = new Replayer(
    typeof history === 'string' ? await readHistoryFile(history) : parseHistory(JSON.stringify(history), 'the object'),
  );
  const frameIndex = at instanceof Date ? replayer.findFrameIndex(at.getTime()) : (at ?? replayer.lastFrameIndex);
  const { frames, warnings } = replayer;
  return { ...createSnapshot(replayer.getWorkflow(frameIndex)), events: frames.length, warnings };
}
