// Wires the components of a controller, for a Kubernetes cluster or a local one.

import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Cluster } from '../api/cluster.ts';
import type { ControllerConfig } from '../api/config.ts';
import { getErrorMessage } from '../api/errors.ts';
import type { Pod, Workflow } from '../api/index.ts';
import { buildInstanceQuery, CONTROLLER_CONFIG_MAP, narrowQuery } from '../api/instance.ts';
import { LABEL } from '../api/labels.ts';
import type { WorkflowBudget } from '../api/limits/budget.ts';
import { WORKFLOWS } from '../api/resources.ts';
import { getIdentity, type Identity, isCompleted, type WorkflowObserver } from '../api/workflow.ts';
import type { ApiServerMonitor } from '../kube/api-server-monitor.ts';
import { ArgoControllerDetector } from '../migration/argo-detector.ts';
import { Drain } from '../migration/drain.ts';
import { ALL_CACHES, MemoizationCache } from '../storage/cache/memoization-cache.ts';
import { openPersistence } from '../storage/database/index.ts';
import { createSessionActivities } from '../temporal/activities/session.ts';
import { listPayloadParts } from '../temporal/client/external-payloads.ts';
import { type RecordedHistory, readWorkflowHistory } from '../temporal/client/history-reader.ts';
import { checkServerVersion } from '../temporal/client/server-features.ts';
import { countReplicas } from '../temporal/client/task-queue.ts';
import { TemporalWorkflowClient } from '../temporal/client/workflow-client.ts';
import type { PayloadKeys } from '../temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../temporal/codec/payload-keys.ts';
import { connectTemporal, type TemporalOptions } from '../temporal/worker/connection.ts';
import { startArchiveExpiry, startArchiver } from './archive/archiver.ts';
import { OffloadSweeper } from './archive/offload-sweeper.ts';
import { watchConfig } from './config/index.ts';
import { CronController } from './cron/index.ts';
import { ArtifactCollector } from './gc/artifact-collector.ts';
import { startCacheCollector } from './gc/cache-collector.ts';
import { CacheHitRecorder } from './gc/cache-hits.ts';
import { createDetachedChunkStore } from './gc/detached-chunks.ts';
import { OrphanCollector } from './gc/orphan-collector.ts';
import { PodCollector } from './gc/pod-collector.ts';
import { RetentionController } from './gc/retention-controller.ts';
import { startTtlController } from './gc/ttl-controller.ts';
import { LockReconciler } from './locks/reconciler.ts';
import { createLockPort } from './locks/session-port.ts';
import type { Observability } from './metrics/ports.ts';
import { createNexusActivities } from './nexus/activities.ts';
import { NexusReconciler } from './nexus/reconciler.ts';
import type { PodBuilderOptions } from './pods/pod-builder.ts';
import type { PodListener } from './pods/pod-informer.ts';
import { PodInformer } from './pods/pod-informer.ts';
import { PodRunner } from './pods/pod-runner.ts';
import { startProgressRelay } from './pods/progress-relay.ts';
import { PodRateLimiter } from './pods/rate-limiter.ts';
import { createPodExecutor } from './pods/step-executor.ts';
import { startMetricsServer } from './servers/metrics-server.ts';
import { SessionManager } from './session/session-manager.ts';
import { SharedResources } from './session/shared-resources.ts';
import type { ControllerServices } from './shared/services.ts';
import { generateId, systemClock } from './shared/system.ts';
import { openInstallation } from './startup/installation.ts';
import { type TemporalStepOptions, TemporalSteps } from './temporal-steps/index.ts';
import { addVisibilityActivities } from './visibility/activities.ts';
import { SearchAttributeRegistry } from './visibility/attribute-registry.ts';
import { admitWorkflowObject } from './workflow/admission.ts';
import { ArtifactRepositories } from './workflow/artifact-repositories.ts';
import { loadWorkflowObject } from './workflow/loading.ts';
import { NewWorkflowCache } from './workflow/new-workflow-cache.ts';
import { WorkflowReconciler } from './workflow/reconciler.ts';

export interface ControllerOptions extends Pick<PodBuilderOptions, 'executorImage' | 'inspectImage'> {
  cluster: Cluster;
  /** The controller's namespace, which holds its ConfigMap, its payload keys and the memoization caches. */
  namespace: string;
  /** Restricts the controller to one namespace. */
  managedNamespace?: string;
  configMap?: string;
  shimDelivery?: ControllerConfig['shimDelivery'];
  /** The names of the memoization caches that all namespaces share. */
  sharedCaches?: string[];
  /** Applies to each workflow that this controller admits. */
  budget?: WorkflowBudget;
  sharedStateBytes?: number;
  /** Without `taskQueue`, one is derived from the installation ID. */
  temporal: TemporalOptions & { taskQueue?: string };
  /** By default, every Temporal step is denied. */
  temporalSteps?: TemporalStepOptions;
  /** The task queue of the Nexus service. If undefined, no new operations are accepted. */
  nexusTaskQueue?: string;
  log: Logger;
  /** The address of the metrics server. Defaults to all interfaces. */
  listenAddress?: string;
  /** Whether a cancellation request from Temporal stops the Workflow. By default it is rejected. */
  isCancellationAllowed?: boolean;
  /** Undefined for a local `cluster`, which is always reachable. */
  apiServerMonitor?: ApiServerMonitor;
  /** If undefined, events, metrics and traces are disabled. */
  startObservability?(services: ControllerServices): Promise<Observability>;
}

export interface Controller {
  /** Rejects on a fatal error. */
  terminated: Promise<void>;
  keys: PayloadKeys;
  temporalClient: Client;
  readHistory(workflowRef: Identity): Promise<RecordedHistory>;
  stop(): Promise<void>;
}

/** @throws UserError if the cluster, Temporal or the config is unusable. */
export async function startController(options: ControllerOptions): Promise<Controller> {
  // The components stop in the reverse order of their registration, on shutdown or if startup fails.
  await using cleanups = new AsyncDisposableStack();
  const addComponent = <T extends { stop(): Promise<void> | void }>(component: T): T =>
    cleanups.adopt(component, () => component.stop());
  const { namespace, log, apiServerMonitor } = options;
  const configMap = { namespace, name: options.configMap ?? CONTROLLER_CONFIG_MAP };
  const drain = new Drain(configMap);
  const onConfigMapChanged = drain.onConfigMapChanged.bind(drain);
  const { getConfig } = addComponent(await watchConfig(options.cluster, configMap, log, onConfigMapChanged));
  const { instanceID, persistence: persistenceConfig } = getConfig();
  const watchedNamespace = options.managedNamespace ?? getConfig().namespace;
  const baseServices = { cluster: options.cluster, getConfig, log, controllerNamespace: namespace, watchedNamespace };
  const observability = await options.startObservability?.(baseServices);
  const cluster = observability?.cluster ?? options.cluster;
  const services: ControllerServices = { ...baseServices, cluster };
  if (observability) {
    const metricsServer = startMetricsServer(services, options.listenAddress, () => observability.renderMetrics());
    cleanups.defer(() => metricsServer?.close());
    addComponent(observability);
  }
  const instanceQuery = buildInstanceQuery(instanceID, watchedNamespace);
  const argoDetector = addComponent(new ArgoControllerDetector({ cluster, namespace, instanceID, log }));

  const hasMetrics = Boolean(observability) && getConfig().metricsConfig?.enabled !== false;
  const keys = await loadPayloadKeys(cluster, namespace);
  const temporal = await connectTemporal({ ...options.temporal, hasMetrics }, keys, log);
  cleanups.defer(temporal.close);
  const { client } = temporal;
  await checkServerVersion(client.workflowService);
  const searchAttributes = addComponent(new SearchAttributeRegistry(client, log));
  const installationOptions = { ...services, client, instanceID, taskQueue: options.temporal.taskQueue };
  const { taskQueue, invalidated } = addComponent(await openInstallation(installationOptions));
  cleanups.defer(() => drain.terminateRuns(cluster, client, taskQueue));
  await Promise.race([drain.closed, argoDetector.confirmedAbsent]);
  const persistence = await openPersistence({ ...getConfig(), namespace: watchedNamespace }, cluster, namespace);
  cleanups.defer(() => persistence?.close());
  const repositories = addComponent(new ArtifactRepositories(services));
  repositories.start();
  // A controller that watches only its own namespace has no other namespace to isolate caches from.
  const sharedCaches = watchedNamespace === namespace ? [ALL_CACHES] : (options.sharedCaches ?? []);
  const hitRecorder = addComponent(new CacheHitRecorder(services));
  const cache = new MemoizationCache({ ...services, sharedCaches, onHit: hitRecorder.recordHit.bind(hitRecorder) });
  addComponent(startCacheCollector(services, process.env));

  const getPodConfig = (): ControllerConfig => ({ ...getConfig(), shimDelivery: options.shimDelivery });
  const podRunner = new PodRunner({ ...options, ...services, getConfig: getPodConfig });
  const podCollector = new PodCollector(services);
  const podListener: PodListener = {
    onPodChanged(owner: Identity, pod: Pod, isDeleted: boolean): boolean {
      argoDetector.onPodChanged(pod);
      return reconciler.handlePodChange(owner, pod, isDeleted);
    },
    onPodReleased: (pod) => podCollector.onPodReleased(pod),
  };
  const podInformer = addComponent(new PodInformer(cluster, podRunner, podListener, log));
  const locks = new LockReconciler({
    ...services,
    temporal,
    taskQueue,
    workflowQuery: instanceQuery,
    signalWorkflow: (workflowRef) => reconciler.signalWorkflow(workflowRef),
  });
  observability?.attachComponents({ temporal: { client, taskQueue }, podInformer, persistence });
  const replicaId = client.options.identity;
  const readHistory: Controller['readHistory'] = (workflowRef) => readWorkflowHistory(client, keys, workflowRef);
  const rateLimiter = new PodRateLimiter(getConfig, () => countReplicas(client, taskQueue));
  const podServices = { ...services, podRunner, podInformer, rateLimiter, drain, observability };
  const offloadOptions = { persistence: persistenceConfig?.nodeStatusOffLoad ? persistence : undefined };
  const loadServices = { ...podServices, ...offloadOptions, repositories, locks, readHistory, budget: options.budget };
  const stepServices = { ...services, temporal: options.temporal, taskQueue, drain };
  const { nexusTaskQueue } = options;
  const stepOptions = { ownTaskQueues: nexusTaskQueue ? [nexusTaskQueue] : [], ...options.temporalSteps };
  const temporalSteps = addComponent(new TemporalSteps(stepServices, stepOptions));
  const sessionManager = new SessionManager({
    ...loadServices,
    replicaId,
    cache,
    generateId,
    clock: systemClock,
    resources: new SharedResources(systemClock, options.sharedStateBytes),
    newWorkflows: new NewWorkflowCache({ replicaId, apiServerMonitor }),
    admitWorkflow: (workflow) => admitWorkflowObject(loadServices, workflow),
    loadWorkflow: (workflowRef) => loadWorkflowObject(loadServices, workflowRef),
    createStepExecutor: (workflowRef) => createPodExecutor(podServices, workflowRef),
    createTemporalStepExecutor: (workflowRef) => temporalSteps.createExecutor(workflowRef),
    createLockPort: (workflowRef) => createLockPort(locks, workflowRef, podInformer),
    signalWorkflow: (workflowRef) => reconciler.signalWorkflow(workflowRef),
  });
  cleanups.defer(() => sessionManager.close());
  const workflowClient = new TemporalWorkflowClient(client, taskQueue, searchAttributes);
  const reconciler: WorkflowReconciler = new WorkflowReconciler({
    temporal: workflowClient,
    sessions: sessionManager,
    replicaId,
    clock: systemClock,
    log,
  });
  const cronController = new CronController(services, instanceQuery);
  const payloadStore = {
    canHaveDependents: (): boolean => true,
    listDependents: () => listPayloadParts(client, taskQueue),
  };
  const nexusReconciler = new NexusReconciler(services, client);
  const observers: WorkflowObserver[] = [
    reconciler,
    locks,
    podCollector,
    startTtlController(services),
    new RetentionController(services),
    new ArtifactCollector({ ...services, executorImage: options.executorImage, persistence }),
    new OrphanCollector(cluster, payloadStore, log),
    new OrphanCollector(cluster, createDetachedChunkStore(cluster, watchedNamespace), log),
    temporalSteps.orphanCanceler,
    nexusReconciler,
    cronController,
  ];
  if (persistence && persistenceConfig?.archive) {
    observers.push(startArchiver(services, persistence));
    addComponent(startArchiveExpiry(services, persistence));
  }
  if (persistence && persistenceConfig?.nodeStatusOffLoad)
    observers.push(new OffloadSweeper(cluster, persistence, log));
  observers.forEach(addComponent);

  // A session can detect a missing pod only after the pod informer has synced.
  await podInformer.start(narrowQuery(instanceQuery, LABEL.workflow, `${LABEL.completed}=false`));
  addComponent(startProgressRelay(cluster, instanceQuery));
  await locks.limits.start();
  await temporalSteps.start();
  await searchAttributes.synced;
  const { isCancellationAllowed } = options;
  const activities = addVisibilityActivities(sessionManager, {
    ...loadServices,
    searchAttributes,
    isCancellationAllowed,
  });
  const nexusActivities = createNexusActivities(services, persistence);
  const worker = await temporal.startWorker({ ...createSessionActivities(activities), ...nexusActivities }, taskQueue);
  cleanups.defer(() => apiServerMonitor?.stop());
  cleanups.defer(() => workflowClient.signalForHandover(sessionManager.listWatchedWorkflows()));
  addComponent(worker);
  addComponent(sessionManager);
  const nexusWorkers = nexusTaskQueue ? [addComponent(await temporal.startNexusWorker(nexusTaskQueue, taskQueue))] : [];

  apiServerMonitor?.on('reachability', (isReachable) => {
    if (isReachable) log.info('the Kubernetes API server is reachable again');
    else log.warn('cannot reach the Kubernetes API server; pausing this replica');
    worker.setPaused(!isReachable);
    sessionManager.setKubernetesReachable(isReachable);
  });
  await apiServerMonitor?.start();

  const workflowWatch = cluster.watch(WORKFLOWS, instanceQuery, {
    onChange(workflow: Workflow): void {
      for (const observer of observers) observer.onWorkflowChanged(workflow);
      observability?.onWorkflowChanged(workflow);
      if (isCompleted(workflow)) podInformer.scheduleSweep(getIdentity(workflow).uid);
    },
    onRemove(identity: Identity): void {
      for (const observer of observers) observer.onWorkflowRemoved(identity);
      observability?.onWorkflowRemoved(identity);
      podInformer.scheduleSweep(identity.uid);
    },
  });
  await addComponent(workflowWatch).synced;
  locks.startReconciling();
  podCollector
    .scanReleasedPods(instanceQuery)
    .catch((error) => log.warn({ cause: getErrorMessage(error) }, 'cannot list the pods for podGC'));
  await cronController.synced;
  reconciler.startResync();
  if (nexusTaskQueue) nexusReconciler.startResync(taskQueue);
  observability?.setReady(true);
  cleanups.defer(() => observability?.setReady(false));
  log.info({ taskQueue, namespace: watchedNamespace, instanceID }, 'the controller is running');
  const runningComponents = cleanups.move();
  return {
    stop: () => runningComponents.disposeAsync(),
    terminated: Promise.race([
      ...[worker, ...nexusWorkers].map(({ stopped }) => stopped),
      drain.closed,
      argoDetector.detected,
      invalidated,
    ]),
    keys,
    temporalClient: client,
    readHistory,
  };
}
