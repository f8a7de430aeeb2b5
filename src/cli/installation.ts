// Resolves the controller installation that `tiphys controller`, `preflight` and `drain` operate on.
import type { Cluster, ObjectKey } from '../api/cluster.ts';
import { CONTROLLER_CONFIG_MAP } from '../api/instance.ts';
import { connectCluster } from '../kube/index.ts';

export interface InstallationFlags {
  namespace?: string;
  namespaced?: boolean;
  managedNamespace?: string;
  configmap?: string;
}

type Installation = { cluster: Cluster; configMap: ObjectKey; managedNamespace?: string };

/** Returns undefined if no flag is set, in which case the controller ConfigMap applies. */
export function getManagedNamespace(flags: InstallationFlags, controllerNamespace: string): string | undefined {
  return flags.managedNamespace ?? (flags.namespaced ? controllerNamespace : undefined);
}

export async function connectToInstallation(flags: InstallationFlags): Promise<Installation> {
  const { cluster, namespace: defaultNamespace } = await connectCluster();
  const { namespace = defaultNamespace, configmap: name = CONTROLLER_CONFIG_MAP } = flags;
  return { cluster, configMap: { namespace, name }, managedNamespace: getManagedNamespace(flags, namespace) };
}
