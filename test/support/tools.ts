import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

const toolsDirectory = path.join(process.env.XDG_CACHE_HOME ?? path.join(homedir(), '.cache'), 'tiphys', 'tools');

/** Runs `script` under a file lock called `name`, which is shared by all test processes. */
async function runExclusively(name: string, script: string, args: string[]): Promise<void> {
  await mkdir(toolsDirectory, { recursive: true });
  await promisify(execFile)('flock', [path.join(toolsDirectory, `${name}.lock`), 'sh', '-c', script, 'sh', ...args]);
}

/** `script` installs `$2` into the directory `$1`. A marker is written last, so an interrupted install is repeated. */
async function ensureInstalled(requirement: string, script: string): Promise<string> {
  const name = requirement.replace(/[^\w.-]/g, '_');
  const prefix = path.join(toolsDirectory, name);
  const guardedScript = `[ -e "$1/.installed" ] || { rm -rf "$1" && ${script} && touch "$1/.installed"; }`;
  await runExclusively(name, guardedScript, [prefix, requirement]);
  return prefix;
}

export function findOnPath(program: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(path.delimiter);
  return directories.map((directory) => path.join(directory, program)).find(existsSync);
}

/** Returns the path of `program` on PATH, or else installs `condaPackage` from conda-forge once. */
export async function ensureCondaTool(condaPackage: string, program: string): Promise<string> {
  const installScript = 'micromamba create -y -q -p "$1" --override-channels -c conda-forge "$2"';
  return findOnPath(program) ?? path.join(await ensureInstalled(condaPackage, installScript), 'bin', program);
}

/** Returns the path of a Python interpreter that has `requirement` installed from PyPI. */
export async function ensurePythonPackage(requirement: string): Promise<string> {
  return path.join(
    await ensureInstalled(requirement, 'python3 -m venv "$1" && "$1/bin/pip" install -q "$2"'),
    'bin/python',
  );
}

/** Installs the missing `packages`, which requires root. */
export function ensureDebianPackages(...packages: string[]): Promise<void> {
  const installScript = 'DEBIAN_FRONTEND=noninteractive apt-get install -yqq --no-install-recommends "$@"';
  return runExclusively('apt', `dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && ${installScript}; }`, packages);
}
