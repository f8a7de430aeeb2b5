// Writes the files in the input volume that the kubelet (see src/pod/input-links.ts) and finish-inputs.sh read.
import fs from 'node:fs';
import path from 'node:path';
import type { InputMount } from '../pod/executor-contract.ts';
import { getAncestorLink, getConditionalLink, LINKS_SUBPATH } from '../pod/input-links.ts';
import { INPUT_DATA_SUBPATH } from '../pod/paths.ts';
import type { ExecutorPaths } from './paths.ts';

const WORLD_WRITABLE_MODE = 0o777;
const WORLD_READABLE_MODE = 0o444;

function createDirectory(...parts: string[]): string {
  const directory = path.join(...parts);
  fs.mkdirSync(directory, { recursive: true });
  return directory;
}

function createSymlink(target: string, ...parts: string[]): void {
  const link = path.join(...parts);
  createDirectory(path.dirname(link));
  fs.symlinkSync(target, link);
}

function joinWithNul(entries: string[]): string {
  return entries.map((entry) => `${entry}\0`).join('');
}

export function installFinishScript({ installDir, inputDir }: ExecutorPaths): void {
  const binDir = createDirectory(inputDir, 'bin');
  for (const name of ['busybox', 'finish-inputs.sh']) fs.copyFileSync(`${installDir}/${name}`, `${binDir}/${name}`);
}

export function writeInputLinks(dataDirectory: string, index: number, mount: InputMount, isPresent: boolean): void {
  if (mount.isConditional) {
    const { source, link, target } = getConditionalLink(index, mount);
    if (isPresent) {
      createSymlink(`../${mount.tree}${mount.path}`, dataDirectory, source);
      createSymlink('/', dataDirectory, LINKS_SUBPATH, link);
    } else {
      createDirectory(dataDirectory, source);
      createDirectory(dataDirectory, LINKS_SUBPATH, target);
    }
  }
  if (!mount.ancestors) return;
  const { source, link } = getAncestorLink(index, mount);
  createDirectory(dataDirectory, source);
  createDirectory(dataDirectory, LINKS_SUBPATH, link);
  if (!isPresent) return;
  const list = joinWithNul([mount.tree, `${LINKS_SUBPATH}/${link}`, ...mount.ancestors]);
  fs.writeFileSync(path.join(createDirectory(dataDirectory, 'ancestors', String(index)), 'list'), list);
}

/** Adds the permissions that another user needs to copy and delete the entries of `directory`. Children come first. */
function* widenModes(directory: string, relativePath: string = '.'): Generator<[path: string, mode: number]> {
  for (const name of fs.readdirSync(path.join(directory, relativePath))) {
    const entry = `${relativePath}/${name}`;
    const stats = fs.lstatSync(path.join(directory, entry));
    if (stats.isSymbolicLink()) continue;
    const mode = stats.mode & 0o7777;
    const widenedMode = mode | (stats.isDirectory() ? WORLD_WRITABLE_MODE : WORLD_READABLE_MODE);
    if (widenedMode !== mode) fs.chmodSync(path.join(directory, entry), widenedMode);
    if (stats.isDirectory()) yield* widenModes(directory, entry);
    if (widenedMode !== mode) yield [entry, mode];
  }
}

/** Stores inputs temporarily on their destination volumes, until `init-inputs` copies them as the step's user. */
export class PendingCopies {
  private readonly directories = new Set<string>();
  private readonly directoryName = `.tiphys-inputs-${crypto.randomUUID()}`;

  /** Returns the temporary path for the input whose final path is `destination`. */
  getLoadPath(destination: string): string {
    let parent = destination;
    while (!fs.statSync(parent, { throwIfNoEntry: false })?.isDirectory()) parent = path.dirname(parent);
    const directory = createDirectory(parent, this.directoryName);
    this.directories.add(directory);
    return path.join(directory, path.relative(parent, destination));
  }

  writeLists(dataDirectory: string): void {
    for (const [index, directory] of [...this.directories].entries()) {
      const modesDirectory = createDirectory(dataDirectory, 'copies', String(index), 'modes');
      createSymlink(directory, dataDirectory, 'copies', String(index), 'directory');
      fs.chmodSync(directory, WORLD_WRITABLE_MODE);
      let listCount = 0;
      let listMode: number | undefined;
      for (const [entry, mode] of widenModes(directory)) {
        if (mode !== listMode) listCount++;
        listMode = mode;
        const listName = `${String(listCount).padStart(9, '0')}-${mode.toString(8)}`;
        fs.appendFileSync(path.join(modesDirectory, listName), joinWithNul([entry]));
      }
    }
  }
}

/** For a user container that mounts the input volume directly. */
export function linkInputByName(dataDirectory: string, name: string, { tree, path: inputPath }: InputMount): void {
  createSymlink(`${INPUT_DATA_SUBPATH}/${tree}${inputPath}`, dataDirectory, '..', name);
}
