// Two controllers with one instance ID would overwrite each other's status and run steps twice.
import type { Logger } from 'pino';
import type { Cluster, Watch } from '../api/cluster.ts';
import { getErrorMessage, UserError } from '../api/errors.ts';
import type { Container, Lease, Pod } from '../api/index.ts';
import { CONTROLLER_CONFIG_MAP } from '../api/instance.ts';
import { LEASES, PODS } from '../api/resources.ts';
import { parsePodLayout } from '../pod/layout.ts';
import { readConfig } from './read-config.ts';

/** Argo's manifests and its Helm chart both set this. */
const ARGO_CONTROLLER_SELECTOR = 'app=workflow-controller';
/** Allows for a pod that Argo requested while it was stopping, and for clock skew. */
const STARTUP_GRACE_MS = 15_000;
const ERROR_LOG_INTERVAL_MS = 60_000;
const REMEDIATION =
  'Stop it first (kubectl scale deployment workflow-controller --replicas=0), or give Tiphys another instanceID: see docs/guides/migration.md';

export interface ArgoDetectorOptions {
  cluster: Cluster;
  /** The controllers' namespace. */
  namespace: string;
  instanceID?: string;
  log: Pick<Logger, 'info' | 'warn' | 'error'>;
}

/** Capped at the Lease's duration, in case Argo's clock is ahead. */
function getRemainingLeaseMs({ spec }: Lease): number {
  const durationMs = (spec?.leaseDurationSeconds ?? 0) * 1000;
  const renewedAtMs = Date.parse(String(spec?.renewTime)) || 0;
  return spec?.holderIdentity ? Math.min(renewedAtMs + durationMs - Date.now(), durationMs) : 0;
}

function getConfigMapName({ command = [], args = [] }: Container): string {
  return /--configmap[= ](\S+)/.exec([...command, ...args].join(' '))?.[1] ?? CONTROLLER_CONFIG_MAP;
}

function findControllerWithoutElection({ metadata, spec, status }: Pod): Container | undefined {
  const isReady = status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  if (!isReady || metadata.deletionTimestamp) return undefined;
  return spec?.containers.find(({ env }) =>
    env?.some(({ name, value }) => name === 'LEADER_ELECTION_DISABLE' && value === 'true'),
  );
}

function buildConflictError(reason: string): UserError {
  return new UserError(`Argo's controller is running with the same instance ID: ${reason}. ${REMEDIATION}`);
}

export class ArgoControllerDetector {
  /** Rejects with a UserError when a running Argo controller is detected, at startup or later. */
  readonly detected: Promise<never>;
  /** Resolves if no Argo controller is detected, after its last Lease has expired. */
  readonly confirmedAbsent: Promise<void>;
  private readonly reportConflict: (reason: string) => void;
  private lease?: Lease;
  private readonly watch: Watch;
  private leaseTimer?: NodeJS.Timeout;
  private suppressedUntilMs = Date.now() + STARTUP_GRACE_MS;
  private readonly options: ArgoDetectorOptions;

  constructor(options: ArgoDetectorOptions) {
    this.options = options;
    const { cluster, namespace, instanceID, log } = options;
    const { promise, reject } = Promise.withResolvers<never>();
    this.detected = promise;
    this.reportConflict = (reason) => reject(buildConflictError(reason));
    const name = ['workflow-controller', instanceID].filter(Boolean).join('-');
    let isSynced = false;
    const onChange = (lease: Lease): void => {
      const { holderIdentity, renewTime } = lease.spec ?? {};
      if (isSynced && holderIdentity && renewTime !== this.lease?.spec?.renewTime)
        this.reportConflict(`${holderIdentity} is renewing the Lease ${namespace}/${name}`);
      this.lease = lease;
    };
    this.watch = cluster.watch(LEASES, { namespace, name }, { onChange, onRemove(): void {} });
    const leaseCheck = this.watch.synced.then(() => {
      isSynced = true;
      return this.waitForLeaseExpiry();
    });
    const logError = (error: unknown): void =>
      log.warn({ cause: getErrorMessage(error) }, "cannot check whether Argo's controller is running");
    const checks = [leaseCheck, this.checkControllerPods()].map((check) => check.catch(logError));
    this.confirmedAbsent = Promise.race([this.detected, Promise.all(checks)]).then(() => {});
    // Prevents an unhandled rejection, because the caller awaits the promise later.
    this.confirmedAbsent.catch(() => {});
  }

  /** Only logs an error, because any tenant can create a pod that resembles Argo's. */
  onPodChanged(pod: Pod): void {
    const { namespace, name, creationTimestamp = '' } = pod.metadata;
    if (Date.parse(creationTimestamp) < this.suppressedUntilMs || !parsePodLayout(pod).argo) return;
    this.suppressedUntilMs = Date.now() + ERROR_LOG_INTERVAL_MS;
    this.options.log.error(buildConflictError(`it has just created the pod ${namespace}/${name}`).message);
  }

  stop(): void {
    this.watch.stop();
    clearTimeout(this.leaseTimer);
  }

  private async waitForLeaseExpiry(): Promise<void> {
    const waitMs = this.lease ? getRemainingLeaseMs(this.lease) : 0;
    if (waitMs <= 0) return;
    this.options.log.info({ seconds: Math.ceil(waitMs / 1000) }, "waiting for Argo's Lease to expire");
    await new Promise((resolve) => {
      this.leaseTimer = setTimeout(resolve, waitMs);
    });
  }

  private async checkControllerPods(): Promise<void> {
    const { cluster, namespace, instanceID } = this.options;
    for (const pod of await cluster.list(PODS, { namespace, labelSelector: ARGO_CONTROLLER_SELECTOR })) {
      const controller = findControllerWithoutElection(pod);
      if (!controller) continue;
      const { config } = await readConfig(cluster, { namespace, name: getConfigMapName(controller) });
      if ((config.instanceID ?? '') === (instanceID ?? ''))
        this.reportConflict(`its pod ${namespace}/${pod.metadata.name} is ready, with leader election disabled`);
    }
  }
}
