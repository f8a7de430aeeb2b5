// Creates the directory of a new local run, with everything that a process needs to execute it.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { ClusterError, type KubeObject, type ResourceType } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { CONTROLLER_CONFIG_MAP } from '../../api/instance.ts';
import { CONFIG_MAPS, WORKFLOWS } from '../../api/resources.ts';
import { LOCAL_REPOSITORY } from '../../artifacts/local-repository.ts';
import { describeFullDisk, isDiskFullError } from '../../local/disk-space.ts';
import { syncDirectory } from '../../local/object-files.ts';
import { ObjectStore } from '../../local/object-store.ts';
import { createRunDirectory, type RunDirectory } from '../../local/run-directory.ts';
import type { RuntimeChoice } from '../../local/runtimes/choose-runtime.ts';
import type { TemporalFlags } from '../../temporal/client/connection-settings.ts';
import { type ArtifactFile, copyArtifactFiles } from '../rerun/artifact-files.ts';

/** Separate from the workflow's namespace, so that a user's object is never read as the controller's. */
export const LOCAL_CONTROLLER_NAMESPACE = 'tiphys-local';
const MIN_DEFAULT_PODS = 16;
const DEFAULT_PODS_PER_CORE = 4;

export interface RunObjects {
  workflow: Workflow;
  /** Objects that the workflow references. They are created before it. */
  supporting: { type: ResourceType; object: KubeObject }[];
  images: string[];
  artifactFiles?: ArtifactFile[];
}

/** Stored in the run directory as `options.json`, for the process that executes the run. */
export interface RunOptions extends TemporalFlags {
  runtime: RuntimeChoice;
  images: string[];
  maxPods: number;
}

export type RunOverrides = Partial<Pick<RunOptions, 'runtime' | 'maxPods' | keyof TemporalFlags>>;

export async function createRun(input: RunObjects, overrides: RunOverrides): Promise<RunDirectory> {
  const options: RunOptions = {
    runtime: overrides.runtime ?? 'auto',
    images: input.images,
    maxPods: overrides.maxPods ?? Math.max(MIN_DEFAULT_PODS, DEFAULT_PODS_PER_CORE * availableParallelism()),
    temporalAddress: overrides.temporalAddress,
    temporalNamespace: overrides.temporalNamespace,
  };
  const directory = createRunDirectory();
  try {
    const store = new ObjectStore(directory.objects);
    const metadata = { namespace: LOCAL_CONTROLLER_NAMESPACE, name: CONTROLLER_CONFIG_MAP };
    // Concurrent creations share one commit.
    await Promise.all([
      store.create(CONFIG_MAPS, { metadata, data: { artifactRepository: JSON.stringify(LOCAL_REPOSITORY) } }),
      ...input.supporting.map(({ type, object }) => store.create(type, object)),
      store.create(WORKFLOWS, input.workflow),
    ]).finally(() => store.flush());
    await copyArtifactFiles(directory, input.artifactFiles ?? []);
    // Written last, because a directory is listed as a run once it has this file.
    await writeFile(directory.options, JSON.stringify(options), { flush: true });
    await Promise.all([directory.root, path.dirname(directory.root)].map(syncDirectory));
    return directory;
  } catch (error) {
    await discardRun(directory);
    if (isDiskFullError(error)) throw new UserError(describeFullDisk(path.dirname(directory.root)));
    throw error instanceof ClusterError ? new UserError(error.message) : error;
  }
}

/** Removes the directory of a run that never started. */
export function discardRun({ root }: RunDirectory): Promise<void> {
  return rm(root, { recursive: true, force: true });
}

export async function readRunOptions(directory: RunDirectory): Promise<RunOptions> {
  try {
    return JSON.parse(await readFile(directory.options, 'utf8'));
  } catch (error) {
    throw new UserError(`cannot read the run in ${directory.root}: ${getErrorMessage(error)}`);
  }
}
