// Mounts whose source and target are decided after the pod is created. The kubelet follows a symlink in a `subPath`,
// and the runtime one in a `mountPath`, as it does for /var/run. The init containers write those symlinks, or else
// plain directories, which confine the mount to INPUT_LINKS_DIR. No symlink may dangle: runtimes differ on that.
import type { InputMount } from './executor-contract.ts';

/** The directory of INPUT_DATA_DIR that is mounted at INPUT_LINKS_DIR. */
export const LINKS_SUBPATH = 'links';

export interface InputLink {
  /** The mount's source, relative to INPUT_DATA_DIR. */
  source: string;
  /** The symlink, relative to INPUT_LINKS_DIR. */
  link: string;
  /** The mount's `mountPath`, relative to INPUT_LINKS_DIR. */
  target: string;
}

/** For an optional input. `link` points to `/` if the input exists. */
export function getConditionalLink(index: number, { path }: InputMount): InputLink {
  return { source: `sources/input-${index}`, link: `input-${index}`, target: `input-${index}${path}` };
}

/**
 * For a directory above an input, which the runtime would create as root. `link` points to that directory. Runtimes
 * order mounts by depth, so the input's own mount comes first and creates it.
 */
export function getAncestorLink(index: number, { path }: InputMount): InputLink {
  const link = `ancestor-${index}${path}/ancestor`;
  return { source: `sources/ancestor-${index}`, link, target: link };
}
