import {
  buildReportedArtifact,
  describeIncompleteLocation,
  getFallbackLocation,
  hasLocation,
  resolveArtifactLocation,
} from '../api/artifacts/location.ts';
import type { Artifact } from '../api/index.ts';
import type { ArchiveConfig } from '../pod/executor-contract.ts';
import { createArtifactEnvironment, type ExecutorPaths } from './paths.ts';

function resolveOutputLocation(artifact: Artifact, archive: ArchiveConfig, fileName?: string): Artifact {
  return resolveArtifactLocation(artifact, getFallbackLocation(archive.location, archive.repository), fileName);
}

export async function preloadOutputModules(artifact: Artifact, archive: ArchiveConfig): Promise<void> {
  await (await import('../artifacts/index.ts')).preloadSaveModules(resolveOutputLocation(artifact, archive));
}

/** Returns the artifact in the form that is stored in the node's status. */
export async function saveOutputArtifact(
  artifact: Artifact,
  source: string,
  archive: ArchiveConfig,
  paths: ExecutorPaths,
  fileName?: string,
): Promise<Artifact> {
  const locatedArtifact = resolveOutputLocation(artifact, archive, fileName);
  if (!hasLocation(locatedArtifact)) {
    throw new Error(`artifact ${artifact.name} has no destination: ${describeIncompleteLocation(locatedArtifact)}`);
  }
  const { saveArtifact } = await import('../artifacts/index.ts');
  await saveArtifact(locatedArtifact, source, createArtifactEnvironment(paths));
  return buildReportedArtifact(artifact, locatedArtifact, archive.location);
}

export async function saveLog(
  container: string,
  source: string,
  archive: ArchiveConfig,
  paths: ExecutorPaths,
): Promise<Artifact> {
  const artifact = { name: `${container}-logs`, archive: { none: {} } };
  const { archive: _, ...logArtifact } = await saveOutputArtifact(artifact, source, archive, paths, `${container}.log`);
  return logArtifact;
}
