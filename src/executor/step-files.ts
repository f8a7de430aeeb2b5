// Reads files that a step wrote. They are untrusted, because this container has credentials that the step lacks.
import fs from 'node:fs';
import path from 'node:path';

/** Returns the real path of `file`, or undefined if it does not exist or resolves outside `directory`. */
export function resolveSafePath(directory: string, file: string): string | undefined {
  try {
    const realPath = fs.realpathSync.native(path.join(directory, file));
    return realPath.startsWith(`${fs.realpathSync.native(directory)}/`) ? realPath : undefined;
  } catch {
    return undefined;
  }
}

/** Returns at most the last `limitBytes` bytes of a regular file, and the number of bytes before them. */
export function readTail(file: string, limitBytes: number): { bytes: Buffer; skippedBytes: number } {
  const stats = fs.statSync(file);
  if (!stats.isFile()) throw new Error('not a regular file');
  const skippedBytes = Math.max(0, stats.size - limitBytes);
  const bytes = Buffer.alloc(stats.size - skippedBytes);
  const descriptor = fs.openSync(file, 'r');
  try {
    return { bytes: bytes.subarray(0, fs.readSync(descriptor, bytes, { position: skippedBytes })), skippedBytes };
  } finally {
    fs.closeSync(descriptor);
  }
}
