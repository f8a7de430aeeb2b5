import { existsSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import type { Artifact } from '../api/index.ts';
import { createBufferContent, createFileContent, type UploadBody } from './chunks.ts';
import type { ArtifactEnvironment } from './environment.ts';
import { NotFoundError } from './errors.ts';
import { forEachObject, SYMLINK_SUFFIX } from './stores/objects.ts';
import { openObject, type StoredObject, toDirectoryPrefix } from './stores/open.ts';
import { type FileEntry, walkTree } from './walk.ts';

export async function uploadArtifact(
  artifact: Artifact,
  source: string,
  environment: ArtifactEnvironment,
): Promise<void> {
  const { archive, path: declaredPath = source } = artifact;
  if (!existsSync(source)) throw new NotFoundError(`${declaredPath}: no such file or directory`);
  const rootName = path.posix.basename(path.posix.resolve('/', declaredPath)) || artifact.name;
  const entries = walkTree(source, archive?.none ? '' : rootName);
  const [root] = entries;
  if (root === undefined) throw new Error(`${declaredPath} is not a regular file or directory`);

  const object = await openObject(artifact, environment);
  if (archive?.none && root.kind === 'directory') return uploadDirectory(entries, object);
  const content = archive?.none ? createFileContent(source, root.sizeBytes) : await createArchive(entries, artifact);
  await object.store.write(object.key, content);
}

async function createArchive(entries: FileEntry[], { archive }: Artifact): Promise<UploadBody> {
  if (archive?.zip) return (await import('./archives/zip.ts')).createZip(entries);
  const level = archive?.tar?.compressionLevel;
  if (level !== undefined && (level < -2 || level > 9)) throw new Error(`compressionLevel ${level} is not from 0 to 9`);
  // Go's gzip also accepts -2 (Huffman coding only), and -1, which zlib supports too.
  return (await import('./archives/tar.ts')).createTarball(entries, level === -2 ? 1 : level);
}

/** Writes one object per file, as Argo does, and also one per empty directory and symbolic link. */
async function uploadDirectory(entries: FileEntry[], { store, key }: StoredObject): Promise<void> {
  if (store.directories === undefined) throw new Error('a directory must be archived to be saved at a URL');
  const invalidEntry = entries.find(({ kind, name }) => kind === 'file' && name.endsWith(SYMLINK_SUFFIX));
  if (invalidEntry)
    throw new Error(`${invalidEntry.name}: the suffix ${SYMLINK_SUFFIX} is reserved with archive: none`);
  const prefix = toDirectoryPrefix(key);
  const parentNames = new Set(entries.slice(1).map(({ name }) => name.slice(0, Math.max(name.lastIndexOf('/'), 0))));
  const leaves = entries.filter(({ name }) => !parentNames.has(name));
  await forEachObject(leaves, ({ kind, name, path: entryPath, sizeBytes }) => {
    if (kind === 'file') return store.write(prefix + name, createFileContent(entryPath, sizeBytes));
    if (kind === 'directory') return store.write(toDirectoryPrefix(prefix + name), createBufferContent(Buffer.of()));
    return store.write(prefix + name + SYMLINK_SUFFIX, createBufferContent(readlinkSync(entryPath, 'buffer')));
  });
}
