// A container runtime resolves the symlinks of src/pod/input-links.ts itself. Bubblewrap requires resolved targets.

import { lstatSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import { INPUT_LINKS_DIR, isWithin } from '../../pod/paths.ts';
import type { Mount } from '../runtimes/runtime.ts';

/** The result is a path in the container. No symlink is followed on the host. */
function resolveTarget(linksDirectory: string, target: string): string {
  if (!isWithin(INPUT_LINKS_DIR, target)) return target;
  const components = path.relative(INPUT_LINKS_DIR, target).split('/');
  for (let componentCount = 1; componentCount <= components.length; componentCount++) {
    const hostPath = path.join(linksDirectory, ...components.slice(0, componentCount));
    if (lstatSync(hostPath, { throwIfNoEntry: false })?.isSymbolicLink()) {
      return path.resolve('/', readlinkSync(hostPath), ...components.slice(componentCount));
    }
  }
  return target;
}

/** Several inputs may link to one ancestor, which is then mounted once. */
export function resolveInputLinkMounts(mounts: Mount[]): Mount[] {
  const linksMount = mounts.find(({ target }) => target === INPUT_LINKS_DIR);
  if (!linksMount) return mounts;
  const resolvedMounts = mounts.map((mount) => ({ ...mount, target: resolveTarget(linksMount.source, mount.target) }));
  return [...new Map(resolvedMounts.map((mount) => [mount.target, mount])).values()];
}
