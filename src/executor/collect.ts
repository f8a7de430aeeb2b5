// The `wait` container: waits for the step's commands to exit, and collects their outputs.
import { lstatSync } from 'node:fs';
import { getErrorMessage } from '../api/errors.ts';
import type { Artifact, Outputs, Parameter } from '../api/index.ts';
import { MAX_VALUE_BYTES } from '../api/limits/maximums.ts';
import { type CollectTask, MAIN_CONTAINER, type TaskOutcome } from '../pod/executor-contract.ts';
import { limitBufferGarbage } from './buffer-collection.ts';
import { assertValueSize, formatParameterLabel, type OutputSpool, RESULT_LABEL } from './output-spool.ts';
import type { ExecutorPaths } from './paths.ts';
import { publishProgress, readProgress } from './progress.ts';
import { preloadOutputModules, saveLog, saveOutputArtifact } from './save-outputs.ts';
import { waitForContainers } from './shim-watch.ts';
import { readTail, resolveSafePath } from './step-files.ts';

const MAX_ERROR_BYTES = 500;
const NEWLINE = 0x0a;

/** Reads at most `MAX_VALUE_BYTES` and a trailing newline. `sizeBytes` is the file's size without that newline. */
function readValue(file: string): { text: string; sizeBytes: number } {
  const { bytes, skippedBytes } = readTail(file, MAX_VALUE_BYTES + 1);
  const end = bytes.length - (bytes.at(-1) === NEWLINE ? 1 : 0);
  return { text: bytes.toString('utf8', 0, end), sizeBytes: skippedBytes + end };
}

function readResult(paths: ExecutorPaths): string {
  const file = resolveSafePath(paths.runDir, `ctr/${MAIN_CONTAINER}/stdout`);
  if (!file) return '';
  const { text, sizeBytes } = readValue(file);
  assertValueSize(RESULT_LABEL, sizeBytes);
  return text;
}

/** Maps a `path` in `main` to a path in this container: the shim's copy, or else the mirrored volume. */
function findOutput(path: string | undefined, task: CollectTask, paths: ExecutorPaths): string | undefined {
  const index = task.paths.findIndex((candidate) => candidate.path === path);
  const errorFile = resolveSafePath(paths.runDir, `outputs/${index}.errors`);
  if (errorFile) throw new Error(readTail(errorFile, MAX_ERROR_BYTES).bytes.toString().trim() || 'incomplete copy');
  const copyPath = resolveSafePath(paths.runDir, `outputs/${index}`);
  return copyPath ?? (path && task.paths[index]?.onVolume ? resolveSafePath(paths.mainMountsDir, path) : undefined);
}

function readParameter(parameter: Parameter, task: CollectTask, paths: ExecutorPaths): string | undefined {
  const { name, value, valueFrom } = parameter;
  const { path, default: defaultValue } = valueFrom ?? {};
  if (!path) return value;
  let content: ReturnType<typeof readValue>;
  try {
    const file = findOutput(path, task, paths);
    if (!file) throw new Error('no such file or directory');
    content = readValue(file);
  } catch (error) {
    if (defaultValue !== undefined) return defaultValue.replace(/\n$/, '');
    throw new Error(`${formatParameterLabel(name)}: cannot read ${path}: ${getErrorMessage(error)}`);
  }
  assertValueSize(formatParameterLabel(name), content.sizeBytes);
  return content.text;
}

async function saveOutput(artifact: Artifact, task: CollectTask, paths: ExecutorPaths): Promise<Artifact | undefined> {
  let source: string | undefined;
  try {
    source = findOutput(artifact.path, task, paths);
    if (!source && !artifact.optional) throw new Error('no such file or directory');
  } catch (error) {
    throw new Error(`artifact ${artifact.name} failed to save: ${artifact.path}: ${getErrorMessage(error)}`);
  }
  return source ? saveOutputArtifact(artifact, source, task.archive, paths) : undefined;
}

/** An error in one output does not prevent the others from being collected. */
async function readOutputs(task: CollectTask, paths: ExecutorPaths, spool: OutputSpool): Promise<TaskOutcome> {
  const errorMessages: string[] = [];
  async function captureError<T>(runOperation: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await runOperation();
    } catch (error) {
      errorMessages.push(getErrorMessage(error));
      return undefined;
    }
  }

  const outputs: Outputs = {};
  if (task.capturesResult) {
    outputs.result = await captureError(() => spool.addValue('result', RESULT_LABEL, readResult(paths)));
  }
  const parameters: Parameter[] = [];
  for (const [index, parameter] of task.outputs.parameters?.entries() ?? []) {
    const label = formatParameterLabel(parameter.name);
    const value = await captureError(() => spool.addValue(index, label, readParameter(parameter, task, paths)));
    parameters.push({ ...parameter, value });
  }
  const savedArtifacts: (Artifact | undefined)[] = [];
  for (const artifact of task.outputs.artifacts ?? []) {
    savedArtifacts.push(await captureError(() => saveOutput(artifact, task, paths)));
  }
  for (const name of task.archive.takesLogs ? task.mainContainers : []) {
    const logFile = resolveSafePath(paths.runDir, `ctr/${name}/combined`);
    if (logFile) savedArtifacts.push(await captureError(() => saveLog(name, logFile, task.archive, paths)));
  }
  const artifacts = savedArtifacts.filter((artifact) => artifact !== undefined);
  if (parameters.length > 0) outputs.parameters = parameters;
  if (artifacts.length > 0) outputs.artifacts = artifacts;
  if (errorMessages.length === 0) return { outputs };
  return { outputs, failure: { phase: 'Error', message: errorMessages.join('; ') } };
}

/** The shim creates its directory as the step's user. */
function readMainUser(paths: ExecutorPaths): string | undefined {
  const stats = lstatSync(`${paths.runDir}/ctr/${MAIN_CONTAINER}`, { throwIfNoEntry: false });
  return stats && `${stats.uid}:${stats.gid}`;
}

export async function runCollectTask(
  task: CollectTask,
  paths: ExecutorPaths,
  spool: OutputSpool,
  stopSignal: AbortSignal,
): Promise<TaskOutcome> {
  const stopPublishing = publishProgress(paths.runDir, task.address);
  for (const artifact of task.outputs.artifacts ?? []) await preloadOutputModules(artifact, task.archive);
  await waitForContainers(paths.runDir, task.mainContainers, stopSignal);
  stopPublishing();
  using _garbageLimit = limitBufferGarbage();
  const mainUser = task.outputs.artifacts?.length ? readMainUser(paths) : undefined;
  return { ...(await readOutputs(task, paths, spool)), progress: readProgress(paths.runDir), mainUser };
}
