// Builds a container's root for bubblewrap: a private directory with the host's programs mounted read-only.

import { lstatSync, mkdirSync, readdirSync, readlinkSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { isWithin } from '../../pod/paths.ts';
import {
  createReadOnlyMount,
  getSupportMounts,
  layerMounts,
  mountExistingPaths,
  PROGRAM_DIRECTORIES,
} from './host-files.ts';
import type { ContainerSpec, Mount } from './runtime.ts';

/** A host directory is mounted here if its usual path must contain a mount point. */
const MIRROR_DIR = '/.tiphys/host';
const SCRATCH_DIRECTORIES = ['etc', 'home', 'mnt', 'opt', 'root', 'run', 'srv', 'tmp', 'var/log', 'var/run', 'var/tmp'];

/** Most hosts have /bin and /lib as links into /usr. */
function resolveTopLevelSymlink(target: string): string {
  const topDirectory = PROGRAM_DIRECTORIES.find((directory) => isWithin(directory, target));
  if (!topDirectory || !lstatSync(topDirectory, { throwIfNoEntry: false })?.isSymbolicLink()) return target;
  return path.resolve('/', readlinkSync(topDirectory)) + target.slice(topDirectory.length);
}

/**
 * Makes `hostPath` visible under `root`. Nothing can be created in a read-only mount, so a directory that contains
 * one of `mountPoints` is replaced by a private directory whose entries refer to the host's.
 */
function exposeHostPath(root: string, hostPath: string, mountPoints: string[], shadowedPaths: Set<string>): Mount[] {
  const entry = lstatSync(hostPath, { throwIfNoEntry: false });
  if (!entry || shadowedPaths.has(hostPath)) return [];
  if (!entry.isDirectory()) {
    symlinkSync(entry.isSymbolicLink() ? readlinkSync(hostPath) : MIRROR_DIR + hostPath, root + hostPath);
    return [];
  }
  if (!mountPoints.some((mountPoint) => isWithin(hostPath, mountPoint))) return [createReadOnlyMount(hostPath)];
  mkdirSync(root + hostPath);
  return [
    ...(PROGRAM_DIRECTORIES.includes(hostPath) ? [createReadOnlyMount(hostPath, MIRROR_DIR + hostPath)] : []),
    ...readdirSync(hostPath).flatMap((name) => exposeHostPath(root, `${hostPath}/${name}`, mountPoints, shadowedPaths)),
  ];
}

function writeIdentityFiles(root: string, hostname: string, { uid = 0, gid = 0 }: ContainerSpec): void {
  const user = uid === 0 ? '' : `user:x:${uid}:${gid}::/:/bin/sh\n`;
  writeFileSync(`${root}/etc/passwd`, `root:x:0:0::/root:/bin/sh\n${user}nobody:x:65534:65534::/:/bin/sh\n`);
  writeFileSync(`${root}/etc/group`, `root:x:0:\n${gid === 0 ? '' : `user:x:${gid}:\n`}nogroup:x:65534:\n`);
  writeFileSync(`${root}/etc/hostname`, `${hostname}\n`);
}

/** Populates the new directory `root`, and returns all of the container's mounts, outermost first. */
export function buildRoot(root: string, hostname: string, spec: ContainerSpec): Mount[] {
  for (const directory of SCRATCH_DIRECTORIES) mkdirSync(path.join(root, directory), { recursive: true });
  writeIdentityFiles(root, hostname, spec);
  const containerMounts = spec.mounts.map((mount) => ({ ...mount, target: resolveTopLevelSymlink(mount.target) }));
  const targets = containerMounts.map(({ target }) => target);
  const mountPoints = [...targets, resolveTopLevelSymlink(spec.workingDir ?? '/')];
  const hostMounts = [
    ...PROGRAM_DIRECTORIES.flatMap((directory) => exposeHostPath(root, directory, mountPoints, new Set(targets))),
    ...getSupportMounts(),
    ...mountExistingPaths(['/etc/hosts', '/etc/resolv.conf']),
  ];
  // Nothing may be created in a host directory, so one that still contains a mount point is not mounted.
  const safeMounts = hostMounts.filter(({ target }) => !mountPoints.some((mountPoint) => isWithin(target, mountPoint)));
  return layerMounts(safeMounts, containerMounts);
}

/** Creates `file` under `base` on the host. Rejects symlinks, which a step could have pointed at any host path. */
function createPathWithin(base: string, file: string, kind: 'file' | 'directory'): void {
  const parts = file.split('/').filter(Boolean);
  let currentPath = base;
  for (const [index, part] of parts.entries()) {
    currentPath = path.join(currentPath, part);
    const entry = lstatSync(currentPath, { throwIfNoEntry: false });
    if (entry?.isSymbolicLink()) throw new Error(`"${parts.slice(0, index + 1).join('/')}" is a symbolic link`);
    if (entry) continue;
    if (kind === 'file' && index === parts.length - 1) writeFileSync(currentPath, '', { flag: 'wx' });
    else mkdirSync(currentPath);
  }
}

/** Creates each mount point and `workingDir`, under `root` or in the volume that contains it. */
export function createMountPoints(root: string, mounts: Mount[], workingDir: string): void {
  function createMountPoint(target: string, kind: 'file' | 'directory', outerMounts: Mount[]): void {
    const outerMount = outerMounts.findLast((mount) => isWithin(mount.target, target));
    createPathWithin(outerMount?.source ?? root, target.slice(outerMount?.target.length), kind);
  }
  for (const [index, { source, target }] of mounts.entries()) {
    createMountPoint(target, statSync(source).isDirectory() ? 'directory' : 'file', mounts.slice(0, index));
  }
  createMountPoint(resolveTopLevelSymlink(workingDir), 'directory', mounts);
}
