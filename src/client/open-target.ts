// Selects the target before any lookup, so that no command falls back from a cluster to a local run or vice versa.
import { existsSync } from 'node:fs';
import { UserError } from '../api/errors.ts';
import { getDefaultKubeconfigPath } from '../kube/kubeconfig-path.ts';
import { isInPod } from '../kube/service-account.ts';
import type { Target, TargetOptions } from './target.ts';

function getExplicitKind({ local, kubeconfig, context }: TargetOptions): Target['kind'] | undefined {
  if (local) return 'local';
  if (kubeconfig !== undefined || context !== undefined) return 'cluster';
  const { TIPHYS_TARGET: kind } = process.env;
  if (!kind || kind === 'local' || kind === 'cluster') return (kind as Target['kind']) || undefined;
  throw new UserError(`TIPHYS_TARGET must be local or cluster, not "${kind}"`);
}

/** Without a flag or TIPHYS_TARGET, selects a cluster if a kubeconfig exists or this process runs in a pod. */
export async function openTarget(options: TargetOptions = {}): Promise<Target> {
  const { kubeconfig, context, namespace } = options;
  // An empty value, such as an unset shell variable, must not select the current cluster.
  if (kubeconfig === '' || context === '') throw new UserError('--kubeconfig and --context require a value');
  const defaultPath = getDefaultKubeconfigPath();
  const path = kubeconfig ?? (process.env.KUBECONFIG || (existsSync(defaultPath) ? defaultPath : undefined));
  const explicitKind = getExplicitKind(options);
  const isDefault = explicitKind === undefined;
  if (explicitKind === 'local' || (isDefault && path === undefined && !isInPod())) {
    return { ...(await import('./local/target.ts')).openLocalTarget(namespace), isDefault };
  }
  const effectivePath = path ?? (isInPod() && context === undefined ? undefined : defaultPath);
  return { ...(await (await import('./cluster/target.ts')).openClusterTarget(options, effectivePath)), isDefault };
}
