// Installs the locked dependencies if they are missing or stale. It must therefore import none of them.
import { type StdioOptions, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';

const repositoryRoot = path.resolve(import.meta.dirname, '..');

function readLockedPackages(lockFile: string): Record<string, { version?: string; optional?: boolean }> {
  const file = path.join(repositoryRoot, lockFile);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {};
}

// npm writes its hidden lock file last, so an interrupted install counts as missing.
const installedPackages = readLockedPackages('node_modules/.package-lock.json');
const isStale = Object.entries(readLockedPackages('package-lock.json')).some(
  ([directory, { version, optional }]) =>
    directory !== '' && !optional && installedPackages[directory]?.version !== version,
);

if (isStale) {
  const stdio: StdioOptions = ['ignore', 2, 2];
  // No dependency needs its install script, and `prepare` would build. `--no-global` overrides an inherited `--global`.
  const options = ['--include=dev', '--ignore-scripts', '--no-global', '--no-audit', '--no-fund'];
  const installResult = spawnSync('npm', ['ci', ...options], { cwd: repositoryRoot, stdio });
  process.exitCode = installResult.status ?? 1;
}
