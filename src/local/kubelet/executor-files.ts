// Replaces the executor's image in a local run: the executor bundle and a static busybox, plus the host's programs.
import { copyFile, cp } from 'node:fs/promises';
import path from 'node:path';
import type { NoticeHandler } from '../programs.ts';
import { findStaticBusybox } from '../static-busybox.ts';

/** The returned function resolves to the directory to mount, which is populated on the first call. */
export function createExecutorDirectoryProvider(
  bundleDir: string,
  scratchDirectory: string,
  onNotice: NoticeHandler,
): () => Promise<string> {
  let directoryPromise: Promise<string> | undefined;
  async function populateDirectory(): Promise<string> {
    const directory = path.join(scratchDirectory, 'executor');
    const [busybox] = await Promise.all([findStaticBusybox(onNotice), cp(bundleDir, directory, { recursive: true })]);
    await copyFile(busybox, path.join(directory, 'busybox'));
    return directory;
  }
  return (): Promise<string> => (directoryPromise ??= populateDirectory());
}
