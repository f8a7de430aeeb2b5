// Transfers artifacts between files and stores. Each function requires a location from `resolveArtifactLocation`,
// and throws an `ArtifactError`. Store drivers and archivers are imported lazily.
import { resolve } from 'node:path';
import { getArtifactKey, LOCAL_STORE_ENDPOINT } from '../api/artifacts/location.ts';
import { getErrorMessage } from '../api/errors.ts';
import type { Artifact, SecretKeySelector } from '../api/index.ts';
import type { ArtifactEnvironment } from './environment.ts';
import { ArtifactError, NotFoundError, redactSecrets } from './errors.ts';
import { downloadArtifact } from './load.ts';
import { uploadArtifact } from './save.ts';
import { forEachObject, SYMLINK_SUFFIX } from './stores/objects.ts';
import { listDirectory, openObject, toDirectoryPrefix } from './stores/open.ts';

export type { ArtifactEnvironment } from './environment.ts';
export { ArtifactError } from './errors.ts';

/** Downloads and unpacks an input to `destination`, and applies `mode`. A failed download writes nothing there. */
export function loadArtifact(artifact: Artifact, destination: string, environment: ArtifactEnvironment): Promise<void> {
  return runOperation(artifact, 'load', environment, (env) => downloadArtifact(artifact, resolve(destination), env));
}

/**
 * Archives and uploads an output, and resolves once it is completely stored. The archive's root entry is named after
 * `artifact.path`, so `sourcePath` may be a copy with any name.
 */
export function saveArtifact(artifact: Artifact, sourcePath: string, environment: ArtifactEnvironment): Promise<void> {
  return runOperation(artifact, 'save', environment, (env) => uploadArtifact(artifact, sourcePath, env));
}

/** Imports the S3 driver in advance, because importing it takes longer than most uploads. */
export async function preloadSaveModules({ s3 }: Artifact): Promise<void> {
  if (s3 && s3.endpoint !== LOCAL_STORE_ENDPOINT)
    await Promise.all([import('./stores/s3.ts'), import('./archives/tar.ts')]);
}

/** Deletes the object, or every object of a directory saved with `archive: none`. Ignores missing objects. */
export function deleteArtifact(artifact: Artifact, environment: ArtifactEnvironment): Promise<void> {
  return runOperation(artifact, 'be deleted', environment, async (env) => {
    const object = await openObject(artifact, env);
    const { directories } = object.store;
    if (directories === undefined) throw new Error('an artifact at a URL cannot be deleted');
    if (toDirectoryPrefix(object.key) === '') throw new Error('its key refers to the entire bucket');
    const objects = artifact.archive?.none || object.key.endsWith('/') ? await listDirectory(object) : [];
    const directoryKeys = objects.map(({ key }) => key).filter((key) => key.endsWith('/'));
    const files = objects.filter(({ key }) => !key.endsWith('/'));
    await forEachObject(files, ({ key }) => directories.delete(key));
    // A hierarchical namespace deletes only an empty directory, so children are deleted first.
    for (const key of directoryKeys.sort().reverse()) await directories.delete(key);
    await directories.delete(object.key);
  });
}

/** Returns the keys of the files under a directory, recursively. The result is empty if the key is a file. */
export function listArtifact(artifact: Artifact, environment: ArtifactEnvironment): Promise<string[]> {
  return runOperation(artifact, 'be listed', environment, async (env) => {
    const object = await openObject(artifact, env);
    if (object.store.directories === undefined) throw new Error('an artifact at a URL cannot be listed');
    const keys = (await listDirectory(object)).map(({ key }) => key);
    if (keys.length === 0 && toDirectoryPrefix(object.key) !== '' && !(await object.store.read(object.key))) {
      throw new NotFoundError(`no key found of name ${getArtifactKey(artifact)}`);
    }
    return keys.filter((key) => !key.endsWith('/') && !key.endsWith(SYMLINK_SUFFIX));
  });
}

/** Adds the artifact's name to any error, and redacts the Secrets that were read, since a store may echo them. */
async function runOperation<T>(
  { name }: Artifact,
  verb: string,
  environment: ArtifactEnvironment,
  runStoreOperation: (environment: ArtifactEnvironment) => Promise<T>,
): Promise<T> {
  const secrets: string[] = [];
  async function readSecret(selector: SecretKeySelector): Promise<string> {
    const value = await environment.readSecret(selector);
    secrets.push(value);
    return value;
  }
  try {
    return await runStoreOperation({ ...environment, readSecret });
  } catch (error) {
    const cause = redactSecrets(getErrorMessage(error), secrets);
    throw new ArtifactError(`artifact ${name} failed to ${verb}: ${cause}`, error instanceof NotFoundError);
  }
}
