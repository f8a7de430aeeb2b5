// Implements a pod's volumes as subdirectories of the run directory. No name or path in a pod can escape them.

import { chmodSync, lstatSync, mkdirSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Cluster } from '../../api/cluster.ts';
import type { Container, Pod, Volume } from '../../api/index.ts';
import { listContainers } from '../../pod/containers.ts';
import { isWithin } from '../../pod/paths.ts';
import type { Mount } from '../runtimes/runtime.ts';
import { expandVariables } from './environment.ts';
import { resolveInputLinkMounts } from './input-link-mounts.ts';
import { getPodField, getResourceField, getSourceValue, readSource, type SourceKind } from './pod-sources.ts';

const DEFAULT_FILE_MODE = 0o644;
/** Containers may run as different users. The run directory's mode 0700 excludes other host users. */
const SHARED_MODE = 0o777;
const PROJECTED_KINDS = ['configMap', 'secret', 'downwardAPI', 'projected'];
const SUPPORTED_VOLUME_KINDS = ['emptyDir', 'ephemeral', 'persistentVolumeClaim', ...PROJECTED_KINDS];

type Projection = NonNullable<NonNullable<Volume['projected']>['sources']>[number];

interface ProjectedFile {
  path: string;
  content: Buffer | string;
  mode?: number;
}

export interface VolumeDirectory {
  directory: string;
  readOnly: boolean;
}

export function requireSimpleName(kind: string, name: string | undefined): string {
  if (name && /^[a-z0-9][-a-z0-9.]{0,252}$/.test(name)) return name;
  throw new Error(`"${name}" is not a valid name for a ${kind}`);
}

export function createSharedDirectory(directory: string): string {
  if (mkdirSync(directory, { recursive: true })) chmodSync(directory, SHARED_MODE);
  return directory;
}

function splitRelativePath(relativePath: string): string[] {
  const parts = relativePath.split('/').filter((part) => part !== '' && part !== '.');
  if (relativePath.startsWith('/') || parts.includes('..')) {
    throw new Error(`"${relativePath}" must be a relative path with no ".." in it`);
  }
  return parts;
}

/** Returns the real path of `relativePath` in a volume. Missing components are created as directories. */
function resolveInVolume(volumeDirectory: string, relativePath: string): string {
  let currentPath = volumeDirectory;
  for (const part of splitRelativePath(relativePath)) {
    const childPath = path.join(currentPath, part);
    const stats = lstatSync(childPath, { throwIfNoEntry: false });
    currentPath = stats ? realpathSync(childPath) : createSharedDirectory(childPath);
    if (!isWithin(volumeDirectory, currentPath)) throw new Error(`subPath "${relativePath}" escapes its volume`);
  }
  return currentPath;
}

function getProjections({ projected, configMap, secret, downwardAPI }: Volume): Projection[] | undefined {
  if (projected) return projected.sources ?? [];
  if (secret) return [{ secret: { ...secret, name: secret.secretName } }];
  return configMap || downwardAPI ? [{ configMap, downwardAPI }] : undefined;
}

/** Skips service account tokens, since a local run has no API server. */
async function readProjectedFiles(cluster: Cluster, pod: Pod, projection: Projection): Promise<ProjectedFile[]> {
  const source = projection.secret ?? projection.configMap;
  if (!source) {
    const containers = pod.spec ? listContainers(pod.spec) : [];
    return (projection.downwardAPI?.items ?? []).map(({ fieldRef, resourceFieldRef, ...file }) => {
      const container = containers.find(({ name }) => name === resourceFieldRef?.containerName);
      const content = resourceFieldRef
        ? getResourceField(container, resourceFieldRef)
        : getPodField(pod, fieldRef?.fieldPath ?? '');
      return { ...file, content };
    });
  }
  const kind: SourceKind = projection.secret ? 'secret' : 'configMap';
  const data = await readSource(cluster, pod, kind, source);
  const items = source.items?.length ? source.items : [...data.keys()].map((key) => ({ key, path: key }));
  return items.flatMap(({ key, ...file }) => {
    const content = getSourceValue(data, kind, { ...source, key });
    return content ? [{ ...file, content }] : [];
  });
}

/** Writes or updates the files of a ConfigMap, Secret, downward API or projected volume, each atomically. */
export async function projectVolume(cluster: Cluster, pod: Pod, volume: Volume, directory: string): Promise<void> {
  const { defaultMode } = volume.projected ?? volume.secret ?? volume.configMap ?? volume.downwardAPI ?? {};
  for (const projection of getProjections(volume) ?? []) {
    for (const file of await readProjectedFiles(cluster, pod, projection)) {
      const parts = splitRelativePath(file.path);
      const temporaryFile = `${directory}_temporary`;
      writeFileSync(temporaryFile, file.content);
      chmodSync(temporaryFile, (file.mode ?? defaultMode ?? DEFAULT_FILE_MODE) & SHARED_MODE);
      const parentDirectory = resolveInVolume(directory, parts.slice(0, -1).join('/'));
      renameSync(temporaryFile, path.join(parentDirectory, ...parts.slice(-1)));
    }
  }
}

export function createVolumeDirectory(volume: Volume, podDirectory: string, claimsDirectory: string): VolumeDirectory {
  const { name, persistentVolumeClaim: claim } = volume;
  const unsupportedKind = Object.keys(volume).find((key) => key !== 'name' && !SUPPORTED_VOLUME_KINDS.includes(key));
  if (unsupportedKind) throw new Error(`volume "${name}": a local run has no ${unsupportedKind} volumes`);
  const directory = claim
    ? path.join(claimsDirectory, requireSimpleName('claim', claim.claimName))
    : path.join(podDirectory, 'volumes', requireSimpleName('volume', name));
  // The kubelet writes to projected volumes, so they are read-only for containers.
  const readOnly = claim?.readOnly === true || getProjections(volume) !== undefined;
  return { directory: createSharedDirectory(directory), readOnly };
}

/** Called when the container starts, since an earlier container may create the target of a `subPath`. */
export function resolveMounts(
  container: Container,
  volumes: Map<string, VolumeDirectory>,
  environment: Map<string, string>,
): Mount[] {
  const mounts = (container.volumeMounts ?? []).map(({ name, mountPath, subPath, subPathExpr, readOnly }): Mount => {
    const volume = volumes.get(name);
    if (!volume) throw new Error(`volume "${name}" not found`);
    const relativePath = subPathExpr ? expandVariables(subPathExpr, environment) : (subPath ?? '');
    const source = resolveInVolume(volume.directory, relativePath);
    return { source, target: path.resolve('/', mountPath), readOnly: volume.readOnly || readOnly === true };
  });
  return resolveInputLinkMounts(mounts);
}
