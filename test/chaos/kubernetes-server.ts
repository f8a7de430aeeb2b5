// A Kubernetes API server on loopback, with Argo's CRDs and the controller's shipped role. It has no nodes.
import { randomUUID } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { buildCustomResourceDefinitions } from '../../src/api/schema/crds.ts';
import { ApiClient } from '../../src/kube/api-client.ts';
import { KubeCluster } from '../../src/kube/kube-cluster.ts';
import { loadKubeconfigEndpoint } from '../../src/kube/kubeconfig.ts';
import { runCommand } from '../cluster/support/commands.ts';
import { buildConfigMapData } from '../cluster/support/fixtures.ts';
import { Daemon } from './daemon.ts';
import { LOOPBACK } from './fault-injecting-proxy.ts';
import { findFreePort } from './temporal-daemon.ts';
import { NAMESPACE } from './workload.ts';

export class KubernetesServer {
  api: ApiClient;
  cluster: KubeCluster;
  process?: Daemon;
  port: number;
  readonly #token = randomUUID();
  readonly #directory: string;
  readonly #toolsDirectory: string;

  /** The last segment of `directory` is the cluster's key prefix in etcd. */
  constructor(directory: string, toolsDirectory: string) {
    this.#directory = directory;
    this.#toolsDirectory = toolsDirectory;
  }

  async start(etcdUrl: string): Promise<void> {
    await mkdir(this.#directory);
    this.port = await findFreePort();
    const [cert, key, tokenFile] = ['cert.pem', 'key.pem', 'tokens'].map((name) => this.getPath(name));
    await writeFile(tokenFile, `${this.#token},admin,admin,system:masters\n`, { mode: 0o600 });
    await runCommand('openssl', [
      ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kubernetes'.split(' '),
      ...['-addext', `subjectAltName=IP:${LOOPBACK}`, '-keyout', key, '-out', cert],
    ]);
    const kubeconfig = await this.writeKubeconfig('admin', `${LOOPBACK}:${this.port}`);
    this.api = new ApiClient(await loadKubeconfigEndpoint(kubeconfig));
    this.cluster = new KubeCluster(this.api);
    this.process = new Daemon(
      this.getPath('apiserver.log'),
      [
        ...[path.join(this.#toolsDirectory, 'kube-apiserver'), `--secure-port=${this.port}`],
        ...[`--etcd-servers=${etcdUrl}`, `--etcd-prefix=/${path.basename(this.#directory)}`],
        ...[`--bind-address=${LOOPBACK}`, `--advertise-address=${LOOPBACK}`, '--endpoint-reconciler-type=none'],
        ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, `--token-auth-file=${tokenFile}`],
        ...[`--service-account-key-file=${cert}`, `--service-account-signing-key-file=${key}`],
        ...['--service-account-issuer=https://kubernetes.default.svc', '--service-cluster-ip-range=10.96.0.0/24'],
        ...['--authorization-mode=RBAC', '--disable-admission-plugins=ServiceAccount'],
        '--feature-gates=WatchList=false',
      ],
      () => this.api.requestText({ method: 'GET', path: '/readyz' }),
    );
    await this.process.start();
    await this.#installManifests(kubeconfig);
  }

  getPath(fileName: string): string {
    return path.join(this.#directory, fileName);
  }

  /** Returns the file's path. `address` is the server's, or a proxy's. */
  async writeKubeconfig(name: string, address: string, user = {}): Promise<string> {
    const config = {
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [
        { name, cluster: { server: `https://${address}`, 'certificate-authority': this.getPath('cert.pem') } },
      ],
      users: [{ name, user: { token: this.#token, ...user } }],
    };
    const file = this.getPath(`${name}.kubeconfig`);
    await writeFile(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  async #installManifests(kubeconfig: string): Promise<void> {
    const runKubectl = (args: string[], input?: string) =>
      runCommand(
        path.join(this.#toolsDirectory, 'kubectl'),
        [`--kubeconfig=${kubeconfig}`, `--cache-dir=${this.getPath('kubectl')}`, ...args],
        input,
      );
    const items = [
      ...buildCustomResourceDefinitions(),
      ...['argo', NAMESPACE].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })),
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { namespace: 'argo', name: 'workflow-controller-configmap' },
        data: buildConfigMapData({ metricsConfig: { enabled: false } }),
      },
    ];
    const rbacFile = path.resolve(import.meta.dirname, '../../deploy/manifests/cluster-wide/rbac.yaml');
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await runKubectl(['apply', '--server-side', '--validate=false', '-f', '-', '-f', rbacFile], list);
    await runKubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  }
}
