// The `init` container: installs the shim, staged files and input artifacts before the user's containers start.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Artifact } from '../api/index.ts';
import type { PrepareTask, TaskOutcome } from '../pod/executor-contract.ts';
import { limitBufferGarbage } from './buffer-collection.ts';
import { installFinishScript, linkInputByName, PendingCopies, writeInputLinks } from './input-handoff.ts';
import { createArtifactEnvironment, type ExecutorPaths } from './paths.ts';

/** Returns false, and removes the directories that it created, if `source` is optional and does not exist. */
async function loadInput(source: Artifact, destination: string, paths: ExecutorPaths): Promise<boolean> {
  const { ArtifactError, loadArtifact } = await import('../artifacts/index.ts');
  const createdDirectory = mkdirSync(path.dirname(destination), { recursive: true });
  try {
    await loadArtifact(source, destination, createArtifactEnvironment(paths));
    return true;
  } catch (error) {
    if (!(source.optional && error instanceof ArtifactError && error.isNotFound)) throw error;
    if (createdDirectory) removeEmptyDirectories(path.dirname(destination), createdDirectory);
    return false;
  }
}

/** Removes `innermostPath` and its ancestors up to `outermostPath`. Stops at one that another pod has written to. */
function removeEmptyDirectories(innermostPath: string, outermostPath: string): void {
  try {
    for (let directory = innermostPath; directory.length >= outermostPath.length; directory = path.dirname(directory))
      rmdirSync(directory);
  } catch {
    // The directory is in use.
  }
}

/** Loads sequentially, because input paths may be nested, and to limit memory use to one transfer. */
async function loadInputs({ artifacts, finish }: PrepareTask, paths: ExecutorPaths): Promise<void> {
  using _garbageLimit = limitBufferGarbage();
  if (finish) installFinishScript(paths);
  const copies = finish?.copiesInputs ? new PendingCopies() : undefined;
  for (const [index, { source, destination, mount }] of artifacts.entries()) {
    const isPresent = await loadInput(source, copies?.getLoadPath(destination) ?? destination, paths);
    if (mount) writeInputLinks(paths.inputDir, index, mount, isPresent);
    if (mount && isPresent) linkInputByName(paths.inputDir, source.name, mount);
  }
  copies?.writeLists(paths.inputDir);
}

export async function runPrepareTask(task: PrepareTask, paths: ExecutorPaths): Promise<TaskOutcome> {
  if (task.installsShim) {
    const script = path.join(paths.installDir, 'install-shim.sh');
    execFileSync(path.join(paths.installDir, 'busybox'), ['sh', script, paths.runDir], { stdio: 'inherit' });
  }
  for (const [name, text] of Object.entries(task.files)) {
    writeFileSync(path.join(paths.stagingDir, name), text, { mode: 0o755 });
  }
  if (task.artifacts.length > 0) await loadInputs(task, paths);
  return {};
}
