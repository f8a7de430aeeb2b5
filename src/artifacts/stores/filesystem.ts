// A bucket backed by a local directory.
import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { getErrorCode } from '../../api/errors.ts';
import { type Chunks, readFileChunks, type UploadBody } from '../chunks.ts';
import { walkTree } from '../walk.ts';
import type { ListedObject, Store } from './store.ts';

export function createFilesystemStore(directory: string, bucket: string): Store {
  const root = path.resolve(directory);

  function resolveKey(key: string): string {
    const objectPath = path.resolve(root, `./${bucket}/${key}`);
    if (!objectPath.startsWith(root + path.sep)) throw new Error(`the key ${key} escapes the store directory`);
    return objectPath;
  }

  async function statKey(key: string): Promise<Stats | undefined> {
    try {
      return await fs.stat(resolveKey(key));
    } catch (error) {
      if (getErrorCode(error) === 'ENOENT' || getErrorCode(error) === 'ENOTDIR') return undefined;
      throw error;
    }
  }

  async function readObject(key: string): Promise<Chunks | undefined> {
    const stats = await statKey(key);
    return stats?.isFile() ? readFileChunks(resolveKey(key), stats.size) : undefined;
  }

  async function writeObject(key: string, content: UploadBody): Promise<void> {
    const isDirectoryMarker = key.endsWith('/') && content.maxBytes === 0;
    await fs.mkdir(isDirectoryMarker ? resolveKey(key) : path.dirname(resolveKey(key)), { recursive: true });
    if (isDirectoryMarker) return;
    const temporaryFile = path.join(root, `.partial-${randomUUID()}`);
    try {
      await fs.writeFile(temporaryFile, content.read(), { flush: true });
      await fs.rename(temporaryFile, resolveKey(key));
      await using parent = await fs.open(path.dirname(resolveKey(key)));
      await parent.sync();
    } finally {
      await fs.rm(temporaryFile, { force: true });
    }
  }

  async function* listObjects(prefix: string): AsyncGenerator<ListedObject> {
    if (!(await statKey(prefix))?.isDirectory()) return;
    for (const { kind, name, sizeBytes } of walkTree(resolveKey(prefix), '')) {
      yield { key: kind === 'directory' && name !== '' ? `${prefix}${name}/` : `${prefix}${name}`, sizeBytes };
    }
  }

  async function deleteObject(key: string): Promise<void> {
    if (await statKey(key)) await fs.rm(resolveKey(key), { recursive: true, force: true });
  }

  return { read: readObject, write: writeObject, directories: { list: listObjects, delete: deleteObject } };
}
