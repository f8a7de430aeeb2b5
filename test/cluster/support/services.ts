// Long-running programs in the cluster's network. Each is killed when the process that started it exits.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLUSTER_DIR, CLUSTER_SCRIPT, runInCluster } from './commands.ts';

const START_TIMEOUT_MS = 90_000;

export interface ClusterEnvironment {
  kubeconfig: string;
  /** Has only the permissions in deploy/manifests/cluster-wide/rbac.yaml. */
  controllerKubeconfig: string;
  /** The built `tiphys` command. */
  tiphys: string;
  executorImage: string;
  /** Inside the cluster's network. */
  temporalAddress: string;
}

export interface Service {
  /** Returns its output, across all restarts. */
  readLog(): string;
  /** Resolves once it has exited. */
  kill(signal?: NodeJS.Signals): Promise<void>;
  /** Starts it again, and resolves once it is ready. */
  start(): Promise<void>;
}

/** Returns a port that is free in the cluster's network, below the ephemeral range. */
export async function findFreeClusterPort(): Promise<number> {
  const port = 10_000 + Math.floor(Math.random() * 20_000);
  return (await runInCluster('ss', ['-Htln', `sport = :${port}`])) === '' ? port : findFreeClusterPort();
}

/** `isReady` receives the output since the latest start. It may reject until the service is ready. */
export async function startService(
  name: string,
  command: string[],
  isReady: (output: string) => unknown,
): Promise<Service> {
  const logFile = path.join(CLUSTER_DIR, 'log', `${name}-${randomUUID().slice(0, 8)}.log`);
  const readLog = () => readFileSync(logFile, 'utf8');
  let child: ChildProcess;
  const isRunning = () => child.exitCode === null && child.signalCode === null;

  async function killService(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (isRunning() && child.kill(signal)) await once(child, 'exit');
  }

  async function launchService(): Promise<void> {
    const logDescriptor = openSync(logFile, 'a');
    const logOffset = readLog().length;
    const execArguments = ['exec', 'setpriv', '--pdeathsig=KILL', ...command];
    child = spawn(CLUSTER_SCRIPT, execArguments, { stdio: ['ignore', logDescriptor, logDescriptor] });
    closeSync(logDescriptor);
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    while (!(await Promise.resolve(isReady(readLog().slice(logOffset))).catch(() => false))) {
      if (!isRunning() || Date.now() > deadlineMs) {
        await killService();
        throw new Error(`${name} did not start:\n${readLog().slice(-4000)}`);
      }
      await sleep(100);
    }
  }

  await launchService();
  return { readLog, kill: killService, start: launchService };
}

export async function startTemporalService(
  dynamicConfig: Record<string, unknown> = {},
): Promise<Service & { address: string }> {
  const port = await findFreeClusterPort();
  const address = `127.0.0.1:${port}`;
  // On every address of the cluster's own network, so that pods can reach it too.
  const command = [
    ...['temporal', 'server', 'start-dev', '--headless', '--log-level=error', '--ip=0.0.0.0', `--port=${port}`],
    `--db-filename=${CLUSTER_DIR}/temporal-${randomUUID()}.db`,
    ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL'],
    ...Object.entries(dynamicConfig).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
  ];
  const service = await startService('temporal', command, (output) => /Server: /.test(output));
  return { ...service, address };
}

export function startControllerService(environment: ClusterEnvironment, args: string[] = []): Promise<Service> {
  const command = [
    ...['env', `KUBECONFIG=${environment.controllerKubeconfig}`, process.execPath, environment.tiphys, 'controller'],
    ...['--temporal-address', environment.temporalAddress, '--executor-image', environment.executorImage],
    ...args,
  ];
  return startService('controller', command, (output) => output.includes('the controller is running'));
}
