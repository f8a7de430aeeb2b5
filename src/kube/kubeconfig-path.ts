import { homedir } from 'node:os';
import path from 'node:path';

/** Separate from kubeconfig.ts, so that checking whether the file exists does not load the YAML parser. */
export function getDefaultKubeconfigPath(): string {
  return path.join(homedir(), '.kube/config');
}
