import { lstatSync, readdirSync, type Stats, statSync } from 'node:fs';
import path from 'node:path';

export interface FileEntry {
  path: string;
  /** A slash-separated path that starts with `rootName`. */
  name: string;
  kind: 'file' | 'directory' | 'link';
  sizeBytes: number;
  mode: number;
  mtime: Date;
}

/** Lists `rootPath` and its descendants, sorted by name. Follows no nested symlink, and skips FIFOs and devices. */
export function walkTree(rootPath: string, rootName: string): FileEntry[] {
  const entries: FileEntry[] = [];
  function visitEntry(entryPath: string, name: string, stats: Stats): void {
    const kind = getEntryKind(stats);
    if (kind === undefined) return;
    const sizeBytes = kind === 'file' ? stats.size : 0;
    entries.push({ path: entryPath, name, kind, sizeBytes, mode: stats.mode, mtime: stats.mtime });
    if (kind !== 'directory') return;
    for (const child of readdirSync(entryPath).sort()) {
      const childPath = path.join(entryPath, child);
      visitEntry(childPath, name === '' ? child : `${name}/${child}`, lstatSync(childPath));
    }
  }
  visitEntry(rootPath, rootName, statSync(rootPath));
  return entries;
}

function getEntryKind(stats: Stats): FileEntry['kind'] | undefined {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'link' : undefined;
}
