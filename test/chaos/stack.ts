// Two installations on one Temporal namespace, all on loopback: a cluster with two replicas, and a cluster with one.
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { CLUSTER_SCRIPT, runCommand } from '../cluster/support/commands.ts';
import { Daemon } from './daemon.ts';
import { FaultInjectingProxy, LOOPBACK } from './fault-injecting-proxy.ts';
import { KubernetesServer } from './kubernetes-server.ts';
import { findFreePort, TemporalDaemon } from './temporal-daemon.ts';

export const CALLEE_TASK_QUEUE = 'callees';

export interface Replica {
  name: string;
  process: Daemon;
  healthUrl: string;
  kubernetesProxy: FaultInjectingProxy;
  temporalProxy: FaultInjectingProxy;
}

export interface Installation {
  kubernetes: KubernetesServer;
  replicas: Replica[];
}

export class Stack {
  client: Client;
  temporal: TemporalDaemon;
  /** The target of every fault. Temporal's faults also affect `secondary`. */
  primary: Installation;
  secondary: Installation;
  readonly #disposables = new AsyncDisposableStack();
  readonly #directory: string;
  #toolsDirectory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  async start(distDirectory: string): Promise<void> {
    this.#toolsDirectory = (await runCommand(CLUSTER_SCRIPT, ['tools'])).trim();
    const [etcdUrl] = await Promise.all([this.#startEtcd(), this.#startTemporal()]);
    [this.primary, this.secondary] = await Promise.all([
      this.#startInstallation('primary', ['a', 'b'], etcdUrl, distDirectory),
      this.#startInstallation('secondary', ['c'], etcdUrl, distDirectory),
    ]);
  }

  stop(): Promise<void> {
    return this.#disposables.disposeAsync();
  }

  async #startDaemon(daemon: Daemon): Promise<void> {
    this.#disposables.defer(() => daemon.stop());
    await daemon.start();
  }

  async #startEtcd(): Promise<string> {
    const [url, peerUrl] = [`http://${LOOPBACK}:${await findFreePort()}`, `http://${LOOPBACK}:${await findFreePort()}`];
    const command = [
      ...[
        'etcd',
        `--data-dir=${path.join(this.#directory, 'etcd')}`,
        '--experimental-watch-progress-notify-interval=1s',
      ],
      ...[`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`, `--listen-peer-urls=${peerUrl}`],
    ];
    const isReady = (output: string) => output.includes('ready to serve client requests');
    await this.#startDaemon(new Daemon(path.join(this.#directory, 'etcd.log'), command, isReady));
    return url;
  }

  async #startTemporal(): Promise<void> {
    this.temporal = new TemporalDaemon(
      path.join(this.#toolsDirectory, 'temporal'),
      await findFreePort(),
      this.#directory,
      [
        // Low, so that faults also occur during continue-as-new.
        '--dynamic-config-value=limit.historyCount.suggestContinueAsNew=60',
      ],
    );
    await this.temporal.wipeDatabase();
    await this.#startDaemon(this.temporal);
    this.client = new Client({ connection: await Connection.connect({ address: this.temporal.address }) });
    this.#disposables.defer(() => this.client.connection.close());
  }

  async #startInstallation(
    name: string,
    replicaNames: string[],
    etcdUrl: string,
    distDirectory: string,
  ): Promise<Installation> {
    const kubernetes = new KubernetesServer(path.join(this.#directory, name), this.#toolsDirectory);
    this.#disposables.defer(() => kubernetes.process?.stop());
    await kubernetes.start(etcdUrl);
    const replicas = await Promise.all(
      replicaNames.map((replicaName) => this.#startReplica(replicaName, kubernetes, distDirectory)),
    );
    return { kubernetes, replicas };
  }

  async #startReplica(name: string, kubernetes: KubernetesServer, distDirectory: string): Promise<Replica> {
    const [kubernetesProxy, temporalProxy] = [
      await FaultInjectingProxy.start(kubernetes.port),
      await FaultInjectingProxy.start(this.temporal.port),
    ];
    for (const proxy of [kubernetesProxy, temporalProxy]) this.#disposables.defer(() => proxy.close());
    const healthPort = await findFreePort();
    const user = { as: 'system:serviceaccount:argo:tiphys' };
    const daemon = new Daemon(
      kubernetes.getPath(`controller-${name}.log`),
      [
        ...[process.execPath, path.join(distDirectory, 'tiphys.js'), 'controller', '--namespace=argo'],
        ...[`--temporal-address=${temporalProxy.address}`, '--executor-image=executor'],
        ...[`--listen-address=${LOOPBACK}`, `--health-port=${healthPort}`],
        ...[`--allow-task-queue=*=${CALLEE_TASK_QUEUE}`, '--callee-grace-seconds=5'],
      ],
      (output) => output.includes('the controller is running'),
      { KUBECONFIG: await kubernetes.writeKubeconfig(name, kubernetesProxy.address, user) },
    );
    await this.#startDaemon(daemon);
    return {
      name,
      process: daemon,
      healthUrl: `http://${LOOPBACK}:${healthPort}/readyz`,
      kubernetesProxy,
      temporalProxy,
    };
  }
}
