import { once } from 'node:events';
import { type Logger, pino } from 'pino';
import { getErrorMessage, UserError } from '../api/errors.ts';
import { MEBIBYTE } from '../api/limits/budget.ts';
import { type Controller, type ControllerOptions, startController } from '../controller/index.ts';
import { startObservability } from '../controller/metrics/index.ts';
import { HealthServer } from '../controller/servers/health-server.ts';
import { startHistoryServer } from '../controller/servers/history-server.ts';
import { recordMetric } from '../controller/shared/record-metric.ts';
import { waitForRenewedCertificates } from '../controller/startup/certificate-renewal.ts';
import { checkKubernetes, checkTemporal, checkTemporalCertificate } from '../controller/startup/dependency-checks.ts';
import { retryStartup } from '../controller/startup/retry.ts';
import { authenticateToken } from '../kube/access-review.ts';
import { ApiServerMonitor } from '../kube/api-server-monitor.ts';
import { type Connection, connectCluster } from '../kube/index.ts';
import { trustSystemCertificates } from '../network/certificates.ts';
import {
  type ConnectionSettings,
  loadTemporalSettings,
  type TemporalFlags,
  type TemporalSettings,
} from '../temporal/client/connection-settings.ts';
import { type BudgetFlags, getBudget } from './commands/budget.ts';
import { getTemporalStepOptions, type TemporalStepFlags } from './commands/temporal-steps.ts';
import { getManagedNamespace, type InstallationFlags } from './installation.ts';

export interface ControllerFlags extends InstallationFlags, BudgetFlags, TemporalFlags, TemporalStepFlags {
  sharedStateMib: number;
  executorImage: string;
  shimDelivery: 'postStart' | 'initContainer';
  sharedCache?: string[];
  allowTemporalCancel?: boolean;
  loglevel: string;
  listenAddress?: string;
  healthPort: number;
  historyPort: number;
  codecPort?: number;
  codecOrigin: string[];
  nexusTaskQueue?: string;
}

interface Replica {
  connection: Connection;
  controller: Controller;
  temporal: ControllerOptions['temporal'];
  checkReadiness(): Promise<unknown>;
}

function createLogger(minLevel: string): Logger {
  return pino({
    level: minLevel,
    formatters: { level: (level) => ({ level }) },
    hooks: {
      logMethod(args, writeLog, level): void {
        recordMetric('log_messages', { level: this.levels.labels[level] ?? '' });
        writeLog.apply(this, args);
      },
    },
    timestamp: pino.stdTimeFunctions.isoTime,
  });
}

function loadTemporalOptions(flags: TemporalFlags): Required<TemporalSettings> {
  const { address, ...settings } = loadTemporalSettings(flags, process.env);
  if (!address) throw new UserError('set --temporal-address, TEMPORAL_ADDRESS, or `address` in a Temporal profile');
  return { address, ...settings };
}

async function startReplica(flags: ControllerFlags, log: Logger): Promise<Replica> {
  const temporal = loadTemporalOptions(flags);
  checkTemporalCertificate(temporal.connection);
  const connection = await connectCluster(log);
  await checkKubernetes(connection.client);
  const namespace = flags.namespace ?? connection.namespace;
  const controller = await startController({
    cluster: connection.cluster,
    apiServerMonitor: new ApiServerMonitor(connection.client),
    namespace,
    managedNamespace: getManagedNamespace(flags, namespace),
    configMap: flags.configmap,
    shimDelivery: flags.shimDelivery,
    sharedCaches: flags.sharedCache,
    isCancellationAllowed: flags.allowTemporalCancel,
    budget: getBudget(flags),
    sharedStateBytes: flags.sharedStateMib * MEBIBYTE,
    temporal,
    temporalSteps: getTemporalStepOptions(flags),
    nexusTaskQueue: flags.nexusTaskQueue,
    executorImage: flags.executorImage,
    log,
    listenAddress: flags.listenAddress,
    startObservability,
  });
  async function checkReadiness(): Promise<void> {
    checkTemporalCertificate(temporal.connection);
    await Promise.all([checkKubernetes(connection.client), checkTemporal(controller.temporalClient)]);
  }
  return { connection, controller, temporal, checkReadiness };
}

/** Starts the history server, and the codec server if it is enabled. */
async function startServers(
  { connection, controller }: Replica,
  flags: ControllerFlags,
  log: Logger,
): Promise<Disposable> {
  using servers = new DisposableStack();
  const { keys, readHistory } = controller;
  const options = { host: flags.listenAddress, keys, log };
  // The controller must keep running workflows even if the history server cannot start.
  await startHistoryServer({ ...options, port: flags.historyPort, cluster: connection.cluster, readHistory }).then(
    (server) => servers.defer(() => server.close()),
    (error) => log.warn({ cause: getErrorMessage(error) }, 'cannot listen on --history-port'),
  );
  if (flags.codecPort !== undefined) {
    const codecServer = await (await import('../controller/servers/codec-server.ts')).startCodecServer({
      ...options,
      port: flags.codecPort,
      origins: flags.codecOrigin,
      authenticate: (token) => authenticateToken(connection.client, token),
    });
    servers.defer(() => codecServer.close());
  }
  return servers.move();
}

export async function runControllerCommand(flags: ControllerFlags): Promise<void> {
  // The database and OTLP clients do not use the HTTP agents of src/network.
  trustSystemCertificates();
  const log = createLogger(flags.loglevel);
  const health = new HealthServer({ host: flags.listenAddress, port: flags.healthPort }, log);
  let isTerminating = false;
  const termination = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]).then(() => {
    isTerminating = true;
  });
  try {
    while (!isTerminating) {
      const replica = await Promise.race([retryStartup(() => startReplica(flags, log), log), termination]);
      // Startup can block on a dependency, and has no state that needs a graceful shutdown.
      if (!replica) process.exit();
      const { controller, temporal } = replica;
      const shutdown = new AbortController();
      const loadConnection = (): ConnectionSettings => loadTemporalOptions(flags).connection;
      const renewal = { temporal, loadConnection, keys: controller.keys, log, signal: shutdown.signal };
      health.checkReadiness = replica.checkReadiness;
      try {
        using _servers = await startServers(replica, flags, log);
        await Promise.race([controller.terminated, termination, waitForRenewedCertificates(renewal)]);
        if (!isTerminating) log.info('the Temporal certificates changed; reconnecting');
      } finally {
        health.checkReadiness = undefined;
        shutdown.abort();
        await controller.stop();
      }
    }
  } finally {
    health.close();
  }
}
