// Finds the programs that a local run requires, and installs missing ones in the user's cache without root access.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, symlink } from 'node:fs/promises';
import path from 'node:path';
import which from 'which';
import { getErrorMessage } from '../api/errors.ts';
import { getCacheDirectory } from './directories.ts';
import { runProgram } from './processes.ts';

/** Reports a slow operation to the user. */
export type NoticeHandler = (message: string) => void;

export interface Installer {
  /** The package source, for messages. */
  source: string;
  /** The installer is skipped if this program is not on PATH. */
  requiredProgram?: string;
  /** Installs into the empty `directory`, and returns the program's path. */
  install(directory: string): Promise<string>;
}

export function createCondaInstaller(packageName: string, program: string): Installer {
  return {
    source: 'conda-forge',
    requiredProgram: 'micromamba',
    async install(directory: string): Promise<string> {
      const prefix = path.join(directory, 'conda');
      const args = ['create', '-yq', '-p', prefix, '-c', 'conda-forge', packageName];
      await runProgram('micromamba', args, { detached: false });
      return path.join(prefix, 'bin', program);
    },
  };
}

export function createAptInstaller(packageName: string, program: string): Installer {
  return {
    source: "this system's packages",
    requiredProgram: 'apt-get',
    async install(directory: string): Promise<string> {
      await runProgram('apt-get', ['download', '-qq', packageName], { cwd: directory, detached: false });
      await runProgram('dpkg-deb', ['--extract', ...(await readdir(directory)), '.'], { cwd: directory });
      const usrPath = path.join(directory, 'usr/bin', program);
      return existsSync(usrPath) ? usrPath : path.join(directory, 'bin', program);
    },
  };
}

function getCachePath(name: string): string {
  return path.join(getCacheDirectory(), 'bin', name);
}

/** Returns the cached program, or installs it with the first installer that succeeds. The error lists each failure. */
export async function installProgram(name: string, installers: Installer[], onNotice: NoticeHandler): Promise<string> {
  const link = getCachePath(name);
  if (existsSync(link)) return link;
  await mkdir(path.dirname(link), { recursive: true });
  const failures = [`${name} is not on PATH`];
  for (const installer of installers) {
    if (installer.requiredProgram && !(await which(installer.requiredProgram, { nothrow: true }))) continue;
    onNotice(`Installing ${name} from ${installer.source} into ${getCacheDirectory()}`);
    const directory = await mkdtemp(path.join(getCacheDirectory(), `${name}-`));
    try {
      // The symlink is created last and atomically, so that concurrent runs never use a partial installation.
      await symlink(await installer.install(directory), path.join(directory, 'link'));
      await rename(path.join(directory, 'link'), link);
      return link;
    } catch (error) {
      await rm(directory, { recursive: true, force: true });
      failures.push(`installing it from ${installer.source} failed (${getErrorMessage(error)})`);
    }
  }
  throw new Error(failures.join(', and '));
}

export async function findInstalledProgram(name: string): Promise<string | undefined> {
  return (await which(name, { nothrow: true })) ?? [getCachePath(name)].find(existsSync);
}

/** Prefers the program on PATH to the cached one. */
export async function findProgram(name: string, installers: Installer[], onNotice: NoticeHandler): Promise<string> {
  return (await which(name, { nothrow: true })) ?? installProgram(name, installers, onNotice);
}
