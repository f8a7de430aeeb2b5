// Downloads an artifact to a staging directory, and moves it to its destination only when it is complete.
import fs from 'node:fs';
import path from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Artifact } from '../api/index.ts';
import { type Chunks, peekChunks } from './chunks.ts';
import type { ArtifactEnvironment } from './environment.ts';
import { NotFoundError } from './errors.ts';
import { retryOperation } from './retry.ts';
import { forEachObject, SYMLINK_SUFFIX } from './stores/objects.ts';
import { listDirectory, openObject, type StoredObject, toDirectoryPrefix } from './stores/open.ts';
import { TreeWriter } from './tree-writer.ts';
import { walkTree } from './walk.ts';

const MAX_LINK_TARGET_BYTES = 4096;

export async function downloadArtifact(
  artifact: Artifact,
  destination: string,
  environment: ArtifactEnvironment,
): Promise<void> {
  // An existing directory may be a mount point, and `rename` cannot cross mounts.
  const parent = isDirectory(destination) ? destination : path.dirname(destination);
  fs.mkdirSync(parent, { recursive: true });
  const stagingDirectory = fs.mkdtempSync(path.join(parent, '.loading-'));
  const attemptDirectory = path.join(stagingDirectory, 'attempt');
  try {
    // Parts are retried individually. This retries what cannot be resumed: a clone, or a plain HTTP download.
    const fetchedPath = await retryOperation(environment, () => {
      fs.rmSync(attemptDirectory, { recursive: true, force: true });
      fs.mkdirSync(attemptDirectory);
      return fetchArtifact(new TreeWriter(path.join(attemptDirectory, 'tree')), artifact, environment);
    });
    if (artifact.mode !== undefined && artifact.recurseMode) setDescendantModes(fetchedPath, artifact.mode);
    mergePath(fetchedPath, destination);
  } finally {
    fs.rmSync(stagingDirectory, { recursive: true, force: true });
  }
  if (artifact.mode !== undefined) fs.chmodSync(destination, artifact.mode & 0o777);
}

/** Returns the path of the artifact's file or directory. */
async function fetchArtifact(tree: TreeWriter, artifact: Artifact, environment: ArtifactEnvironment): Promise<string> {
  if (artifact.raw) return writeSingleFile([Buffer.from(artifact.raw.data ?? '')], tree);
  if (artifact.git) {
    await (await import('./git.ts')).cloneRepository(artifact.git, tree.root, environment);
    return tree.root;
  }
  const object = await openObject(artifact, environment);
  const isDirectoryKey = object.store.directories !== undefined && object.key.endsWith('/');
  const chunks = isDirectoryKey ? undefined : await object.store.read(object.key);
  return chunks ? unpackStream(chunks, artifact, tree) : fetchDirectory(object, tree);
}

async function unpackStream(stream: Chunks, { archive }: Artifact, tree: TreeWriter): Promise<string> {
  if (archive?.none) return writeSingleFile(stream, tree);
  if (archive?.zip && !archive.tar) {
    const archivePath = await writeSingleFile(stream, new TreeWriter(`${tree.root}-zip`));
    await (await import('./archives/zip.ts')).unpackZip(archivePath, tree);
    return getArchiveRoot(tree);
  }
  const { isTarball, TARBALL_SNIFF_BYTES, unpackTarball } = await import('./archives/tar.ts');
  const { head, chunks } = await peekChunks(stream, TARBALL_SNIFF_BYTES);
  if (!archive?.tar && !isTarball(head)) return writeSingleFile(chunks, tree);
  await unpackTarball(chunks, tree);
  return getArchiveRoot(tree);
}

async function writeSingleFile(chunks: Chunks, tree: TreeWriter): Promise<string> {
  await tree.addFile('file', chunks);
  return path.join(tree.root, 'file');
}

/** Returns the path of the only top-level entry, or else `root`. Never a symlink, whose target is untrusted. */
function getArchiveRoot({ root }: TreeWriter): string {
  const [firstEntry, ...otherEntries] = fs.readdirSync(root, { withFileTypes: true });
  if (!firstEntry || otherEntries.length > 0 || firstEntry.isSymbolicLink()) return root;
  return path.join(root, firstEntry.name);
}

async function fetchDirectory(object: StoredObject, tree: TreeWriter): Promise<string> {
  const objects = await listDirectory(object);
  if (objects.length === 0) {
    // A subPath may name a symlink. If the store denies this read, the key is reported as missing.
    const link = await object.store.read(object.key + SYMLINK_SUFFIX).catch(() => undefined);
    if (link) throw new Error(`the key ${object.key} is a symbolic link; load its directory or its target`);
    throw new NotFoundError(`the key ${object.key} does not exist`);
  }
  const prefixLength = toDirectoryPrefix(object.key).length;
  await forEachObject(objects, async ({ key, sizeBytes }) => {
    const name = key.slice(prefixLength);
    if (key.endsWith('/')) return tree.addDirectory(name);
    const chunks = await object.store.read(key);
    if (chunks === undefined) throw new Error(`${key} was deleted while its directory was being read`);
    if (!name.endsWith(SYMLINK_SUFFIX)) return tree.addFile(name, chunks);
    if (sizeBytes > MAX_LINK_TARGET_BYTES) throw new Error(`symlink ${key} exceeds ${MAX_LINK_TARGET_BYTES} bytes`);
    tree.addSymbolicLink(name.slice(0, -SYMLINK_SUFFIX.length), await text(Readable.from(chunks)));
  });
  return tree.root;
}

/** Children are changed before their directory, which `mode` may make inaccessible. */
function setDescendantModes(rootPath: string, mode: number): void {
  for (const entry of walkTree(rootPath, '').slice(1).reverse()) {
    if (entry.kind !== 'link') fs.chmodSync(entry.path, mode & 0o777);
  }
}

/** Merges a directory into an existing one, such as a volume that a previous attempt used. */
function mergePath(source: string, destination: string): void {
  if (isDirectory(destination)) {
    if (!isDirectory(source)) throw new Error('it is a file, but its path is an existing directory');
    for (const name of fs.readdirSync(source)) mergePath(path.join(source, name), path.join(destination, name));
    return;
  }
  if (fs.lstatSync(destination, { throwIfNoEntry: false })) fs.unlinkSync(destination);
  fs.renameSync(source, destination);
}

function isDirectory(entryPath: string): boolean {
  return fs.lstatSync(entryPath, { throwIfNoEntry: false })?.isDirectory() ?? false;
}
