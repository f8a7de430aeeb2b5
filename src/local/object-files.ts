import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import path from 'node:path';
import pLimit from 'p-limit';
import { ClusterError, type KubeObject, type ResourceType } from '../api/cluster.ts';
import { describeFullDisk, isDiskFullError } from './disk-space.ts';

const MAX_CONCURRENT_WRITES = 16;

/** Keyed by file path, in order of last change. An undefined value deletes the file. */
type Changes = Map<string, StoredResource | undefined>;

export interface StoredResource {
  type: ResourceType;
  object: KubeObject;
}

export function listObjectFiles(directory: string, type?: ResourceType): string[] {
  const prefix = type ? `${type.plural}-` : '';
  const names = readdirSync(directory).filter((name) => name.startsWith(prefix) && name.endsWith('.json'));
  return names.map((name) => path.join(directory, name));
}

/** Files are replaced atomically, so any process may read them at any time. */
export function readObjectFile(file: string): StoredResource {
  return JSON.parse(readFileSync(file, 'utf8'));
}

export async function syncDirectory(directory: string): Promise<void> {
  await using handle = await open(directory);
  await handle.sync();
}

/** One JSON file for each object. Changes are committed in batches, which share the cost of `fsync`. */
export class ObjectFiles {
  private readonly directory: string;
  private readonly onDiskFull?: () => void;
  private pendingChanges: Changes = new Map();
  private lastCommit = Promise.resolve();
  private nextCommit?: Promise<void>;

  /** `onDiskFull` may free some space, so the write is retried once after it. */
  constructor(directory: string, onDiskFull?: () => void) {
    this.directory = directory;
    this.onDiskFull = onDiskFull;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  }

  readObjects(): StoredResource[] {
    return listObjectFiles(this.directory).map(readObjectFile);
  }

  /** Queues a write of the resource's file, or its removal if `isDeleted`. */
  queueChange(resource: StoredResource, isDeleted: boolean): void {
    // The file is named by UID, since an object's name may exceed the file name limit.
    const file = path.join(this.directory, `${resource.type.plural}-${resource.object.metadata.uid}.json`);
    this.pendingChanges.delete(file);
    this.pendingChanges.set(file, isDeleted ? undefined : resource);
  }

  /** Resolves once every change so far would survive a power loss. Changes that fail stay queued. */
  flush(): Promise<void> {
    this.nextCommit ??= this.lastCommit.then(() => this.commitPendingChanges());
    this.lastCommit = this.nextCommit.catch(() => {});
    return this.nextCommit;
  }

  private async commitPendingChanges(): Promise<void> {
    const changes = this.pendingChanges;
    this.pendingChanges = new Map();
    this.nextCommit = undefined;
    if (changes.size === 0) return;
    try {
      await this.commitChanges(changes).catch((error: unknown) => {
        if (!isDiskFullError(error)) throw error;
        this.onDiskFull?.();
        return this.commitChanges(changes);
      });
    } catch (error) {
      this.pendingChanges = new Map([...changes, ...this.pendingChanges]);
      if (!isDiskFullError(error)) throw error;
      // The controller retries a 5xx status, and so records no step failure.
      throw new ClusterError(507, 'InsufficientStorage', describeFullDisk(this.directory));
    }
  }

  private async commitChanges(changes: Changes): Promise<void> {
    const limitWrites = pLimit(MAX_CONCURRENT_WRITES);
    const writes = Array.from(changes, ([file, resource]) =>
      limitWrites(() => resource && writeFile(`${file}.new`, JSON.stringify(resource), { mode: 0o600, flush: true })),
    );
    // No write may still be running when the batch is retried.
    await Promise.allSettled(writes);
    await Promise.all(writes);
    for (const [file, resource] of changes) {
      if (resource) renameSync(`${file}.new`, file);
      else rmSync(file, { force: true });
    }
    await syncDirectory(this.directory);
  }
}
