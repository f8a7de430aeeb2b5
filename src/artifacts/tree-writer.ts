import fs from 'node:fs';
import path from 'node:path';
import type { Chunks } from './chunks.ts';

/** The step may run as a different user than the executor, so an entry with no mode is accessible to all users. */
const DEFAULT_FILE_MODE = 0o666;
const DEFAULT_DIRECTORY_MODE = 0o777;
const MIN_DIRECTORY_MODE = 0o755;

export interface OpenFile {
  write(chunk: Uint8Array): void;
  close(): void;
}

export interface FileAttributes {
  mode?: number;
  mtime?: Date;
}

/**
 * Writes entries with untrusted names under a new directory. Each entry's parent is a directory that this class
 * created, and files are opened with O_EXCL, so no write follows a symlink.
 */
export class TreeWriter {
  private readonly directories = new Set<string>();
  readonly root: string;

  constructor(root: string) {
    this.root = root;
    this.createDirectory(root);
  }

  addDirectory(name: string, mode: number = DEFAULT_DIRECTORY_MODE): void {
    const target = this.resolvePath(name);
    this.ensureDirectory(target, name);
    fs.chmodSync(target, (mode & 0o777) | MIN_DIRECTORY_MODE);
  }

  openFile(name: string, { mode = DEFAULT_FILE_MODE, mtime }: FileAttributes = {}): OpenFile {
    const descriptor = fs.openSync(this.prepareTarget(name), 'wx');
    fs.fchmodSync(descriptor, mode & 0o777);
    return {
      write: (chunk: Uint8Array): void => fs.writeFileSync(descriptor, chunk),
      close: (): void => {
        if (mtime) fs.futimesSync(descriptor, mtime, mtime);
        fs.closeSync(descriptor);
      },
    };
  }

  async addFile(name: string, chunks: Chunks, attributes?: FileAttributes): Promise<void> {
    const file = this.openFile(name, attributes);
    try {
      for await (const chunk of chunks) file.write(chunk);
    } finally {
      file.close();
    }
  }

  addSymbolicLink(name: string, linkTarget: string): void {
    fs.symlinkSync(linkTarget, this.prepareTarget(name));
  }

  addHardLink(name: string, existingName: string): void {
    const existingPath = this.resolvePath(existingName);
    const isInTree = this.directories.has(path.dirname(existingPath));
    if (!isInTree || !fs.lstatSync(existingPath, { throwIfNoEntry: false })?.isFile()) {
      throw new Error(`illegal link: ${name} names ${existingName}, which is not a file in the archive`);
    }
    if (existingPath !== this.resolvePath(name)) fs.linkSync(existingPath, this.prepareTarget(name));
  }

  private resolvePath(name: string): string {
    const target = path.resolve(this.root, `./${name}`);
    if (target !== this.root && !target.startsWith(this.root + path.sep)) {
      throw new Error(`illegal file path: ${name} escapes the artifact directory`);
    }
    return target;
  }

  /** Creates the parent directories and removes any existing entry: in an archive, the last entry of a name wins. */
  private prepareTarget(name: string): string {
    const target = this.resolvePath(name);
    if (this.directories.has(target)) throw new Error(`illegal file path: ${name} is both a directory and a file`);
    this.ensureDirectory(path.dirname(target), name);
    if (fs.lstatSync(target, { throwIfNoEntry: false })) fs.unlinkSync(target);
    return target;
  }

  private ensureDirectory(directory: string, name: string): void {
    if (this.directories.has(directory)) return;
    this.ensureDirectory(path.dirname(directory), name);
    if (fs.lstatSync(directory, { throwIfNoEntry: false })) {
      throw new Error(`illegal file path: ${name} traverses a symlink or a file`);
    }
    this.createDirectory(directory);
  }

  private createDirectory(directory: string): void {
    fs.mkdirSync(directory);
    fs.chmodSync(directory, DEFAULT_DIRECTORY_MODE);
    this.directories.add(directory);
  }
}
