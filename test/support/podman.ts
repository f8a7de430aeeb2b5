import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { findStaticBusybox } from '../../src/local/static-busybox.ts';
import { findOnPath } from './tools.ts';

/** Configures Podman with temporary storage and no registry: every pull goes to a closed port on loopback. */
export function createIsolatedPodman() {
  if (!findOnPath('podman')) {
    execFileSync('sh', ['-c', 'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -yqq podman']);
  }
  const tempDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-podman-'));
  const configFiles = {
    CONTAINERS_STORAGE_CONF: `[storage]\ndriver="vfs"\ngraphroot="${tempDirectory}/graph"\nrunroot="${tempDirectory}/run"\n`,
    // Podman prefers crun, which fails on a host with hybrid cgroups. The test cluster installs runc.
    CONTAINERS_CONF: `[engine]\nruntime="runc"\n[network]\nnetwork_config_dir="${tempDirectory}/networks"\n`,
    CONTAINERS_REGISTRIES_CONF: '[[registry]]\nprefix="docker.io"\nlocation="127.0.0.1:1"\n',
  };
  const environment: Record<string, string> = {};
  for (const [name, text] of Object.entries(configFiles)) {
    environment[name] = path.join(tempDirectory, name);
    writeFileSync(path.join(tempDirectory, name), text);
  }
  const runPodman = (...args: string[]) =>
    execFileSync('podman', args, { env: { ...process.env, ...environment }, encoding: 'utf8', stdio: 'pipe' }).trim();

  async function importBusybox(name: string, ...changes: string[]) {
    const rootfs = mkdtempSync(path.join(tempDirectory, 'image-'));
    const busybox = await findStaticBusybox();
    for (const directory of ['bin', 'tmp']) mkdirSync(path.join(rootfs, directory));
    copyFileSync(busybox, path.join(rootfs, 'bin/busybox'));
    const tools = execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n');
    for (const tool of tools.filter((tool) => tool !== 'busybox'))
      symlinkSync('busybox', path.join(rootfs, 'bin', tool));
    execFileSync('tar', ['-cf', `${rootfs}.tar`, '-C', rootfs, 'bin', 'tmp']);
    runPodman('import', ...changes.map((change) => `--change=${change}`), `${rootfs}.tar`, name);
  }

  return {
    environment,
    runPodman,
    importBusybox,
    remove: () => rmSync(tempDirectory, { recursive: true, force: true }),
  };
}
