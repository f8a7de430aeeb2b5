// Read-only checks of a cluster, with the caller's credentials.
import type { V1Deployment } from '@kubernetes/client-node';
import { hasStatusCode, type KubeObject } from '../../api/cluster.ts';
import * as resources from '../../api/resources.ts';
import type { ClusterTarget } from '../../client/target.ts';
import { type CheckResult, type ProbeResult, runCheck } from './check.ts';
import { findMissingPermissions, PERMISSIONS, type ServiceAccountName } from './permissions.ts';

const { WORKFLOWS, WORKFLOW_TEMPLATES, CLUSTER_WORKFLOW_TEMPLATES, CRON_WORKFLOWS, TASK_RESULTS } = resources;
const CUSTOM_RESOURCES = [WORKFLOWS, WORKFLOW_TEMPLATES, CLUSTER_WORKFLOW_TEMPLATES, CRON_WORKFLOWS, TASK_RESULTS];
const DEPLOYMENTS = resources.defineResourceType<V1Deployment & KubeObject>('apps/v1', 'Deployment');
const CONTROLLER_SELECTOR = 'app.kubernetes.io/name=tiphys';
const REQUEST_TIMEOUT_MS = 10_000;
export const KUBECONFIG_HINT = 'Fix the kubeconfig so that `kubectl version` succeeds, or pass --local.';
const INSTALL_HINT = 'Install the Helm chart: see docs/guides/operating.md.';

/** A 403 does not show whether the checked resource is healthy. */
function skipForbiddenCheck(error: unknown): ProbeResult {
  if (hasStatusCode(error, 403)) return { verdict: 'skipped', detail: 'you are not authorized to check this' };
  throw error;
}

async function checkConnection({ client, description }: ClusterTarget): Promise<string> {
  // Unlike /version, /api requires valid credentials.
  (await client.openStream('/api', REQUEST_TIMEOUT_MS, AbortSignal.timeout(REQUEST_TIMEOUT_MS))).resume();
  const { gitVersion } = await client.requestJson<{ gitVersion: string }>({ method: 'GET', path: '/version' });
  return `Kubernetes ${gitVersion} is reachable at ${client.server}: ${description}`;
}

async function checkCustomResources({ client }: ClusterTarget): Promise<string> {
  const discovery = await client
    .requestJson<{ resources: { name: string }[] }>({ method: 'GET', path: `/apis/${WORKFLOWS.apiVersion}` })
    .catch((error: unknown) => (hasStatusCode(error, 404) ? { resources: [] } : Promise.reject(error)));
  const missingTypes = CUSTOM_RESOURCES.filter(
    ({ plural }) => !discovery.resources.some(({ name }) => name === plural),
  );
  if (missingTypes.length > 0) throw new Error(`not installed: ${missingTypes.map(({ kind }) => kind).join(', ')}`);
  return `all ${CUSTOM_RESOURCES.length} are installed`;
}

function checkUserAccess(target: ClusterTarget): Promise<CheckResult> {
  const hint = `Request a Role with these permissions in the namespace ${target.namespace}, or select another with -n.`;
  return runCheck('User permissions', hint, async () => {
    const missingPermissions = await findMissingPermissions(target, PERMISSIONS.user);
    if (missingPermissions) throw new Error(`you cannot ${missingPermissions}`);
    return 'you can run workflows and read their logs';
  });
}

/** Missing permissions are only a warning, because workflows may specify another service account. */
function checkStepAccess(target: ClusterTarget): Promise<CheckResult> {
  const { namespace } = target;
  const hint =
    `Steps with outputs need these permissions: kubectl -n ${namespace} create role executor --verb=create,patch --resource=workflowtaskresults.argoproj.io` +
    ` && kubectl -n ${namespace} create rolebinding executor --role=executor --serviceaccount=${namespace}:default`;
  async function probeAccess(): Promise<ProbeResult> {
    const missingPermissions = await findMissingPermissions(target, PERMISSIONS.step, { namespace, name: 'default' });
    if (!missingPermissions) return 'the default service account can report outputs';
    return { verdict: 'warning', detail: `the default service account cannot ${missingPermissions}`, advice: hint };
  }
  return runCheck('Step permissions', hint, () => probeAccess().catch(skipForbiddenCheck));
}

function checkControllerAccess(target: ClusterTarget, account: ServiceAccountName): Promise<CheckResult> {
  const hint = "Reapply the chart's roles. A namespaced controller manages one namespace: select it with -n.";
  async function probeAccess(): Promise<string> {
    const missingPermissions = await findMissingPermissions(target, PERMISSIONS.controller, account);
    if (missingPermissions) throw new Error(`in ${target.namespace}, ${account.name} cannot ${missingPermissions}`);
    return `${account.name} can run workflows in ${target.namespace}`;
  }
  return runCheck('Controller permissions', hint, () => probeAccess().catch(skipForbiddenCheck));
}

async function checkController(target: ClusterTarget, namespace: string): Promise<CheckResult[]> {
  let account: string | undefined;
  async function probeDeployment(): Promise<ProbeResult> {
    const [deployment] = await target.cluster.list(DEPLOYMENTS, { namespace, labelSelector: CONTROLLER_SELECTOR });
    if (!deployment) {
      const hint = `${INSTALL_HINT} If it is in another namespace, pass --controller-namespace.`;
      return { verdict: 'warning', detail: `the namespace ${namespace} has no Deployment of Tiphys`, advice: hint };
    }
    const { metadata, spec, status } = deployment;
    account = spec?.template.spec?.serviceAccountName ?? 'default';
    const detail = `${status?.readyReplicas ?? 0} of ${spec?.replicas} replicas of ${namespace}/${metadata.name} are ready`;
    if (!status?.readyReplicas) throw new Error(detail);
    return detail;
  }
  const hint = `Check its log for the cause, such as an unreachable Temporal: kubectl -n ${namespace} logs -l ${CONTROLLER_SELECTOR}`;
  const result = await runCheck('Controller', hint, () => probeDeployment().catch(skipForbiddenCheck));
  return account ? [result, await checkControllerAccess(target, { namespace, name: account })] : [result];
}

export async function checkCluster(target: ClusterTarget, controllerNamespace: string): Promise<CheckResult[]> {
  const connection = await runCheck('Cluster', KUBECONFIG_HINT, () => checkConnection(target));
  if (connection.verdict !== 'ok') return [connection];
  const results = await Promise.all([
    runCheck('CRDs', `${INSTALL_HINT} It installs the missing CRDs.`, () => checkCustomResources(target)),
    checkUserAccess(target),
    checkStepAccess(target),
    checkController(target, controllerNamespace),
  ]);
  return [connection, ...results.flat()];
}
