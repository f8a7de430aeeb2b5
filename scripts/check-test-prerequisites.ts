// Lists every missing program that `npm test` needs and cannot install itself. It runs before `npm ci`.
import { spawnSync } from 'node:child_process';

/** By Debian package, a command that succeeds if the package's content is present. */
const DEBIAN_PROBES: Record<string, string> = {
  git: 'command -v git',
  chromium: 'command -v chromium',
  'busybox-static': 'program=$(command -v busybox) && ! ldd "$program"',
  'python3-venv': 'python3 -c "import ensurepip, venv"',
  'util-linux': 'command -v flock && command -v unshare',
};

function isCommandSuccessful(command: string): boolean {
  return spawnSync('/bin/sh', ['-c', command], { stdio: 'ignore' }).status === 0;
}

const missingPackages = Object.entries(DEBIAN_PROBES).flatMap(([name, probe]) =>
  isCommandSuccessful(probe) ? [] : name,
);
const instructions: string[] = [];
if (missingPackages.length > 0) instructions.push(`sudo apt-get install ${missingPackages.join(' ')}`);
if (!isCommandSuccessful('command -v micromamba'))
  instructions.push('micromamba, which fetches Temporal, MinIO and bubblewrap: https://mamba.readthedocs.io');
if (instructions.length > 0) {
  console.error(['npm test needs programs that are not on PATH. Install:', ...instructions].join('\n  '));
  process.exitCode = 1;
}
