// Passes the host's proxy and CA certificates to the executor's containers, as `executor.env` does on a cluster.
import { existsSync, realpathSync } from 'node:fs';
import { getProxyVariable } from '../../network/proxy.ts';
import type { Mount } from '../runtimes/runtime.ts';

/** An `http` template may call a daemon at its pod's IP address, which no proxy can reach. */
const POD_NETWORKS = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'];

export function getExecutorNetworkConfig(): { variables: Map<string, string>; mounts: Mount[] } {
  const variables = new Map<string, string>();
  const mounts: Mount[] = [];
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY']) {
    const proxy = getProxyVariable(name);
    if (proxy) variables.set(name, proxy).set('NO_PROXY', [getProxyVariable('NO_PROXY'), ...POD_NETWORKS].join());
  }
  for (const name of ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']) {
    const file = process.env[name];
    if (!file || !existsSync(file)) continue;
    const target = `/.tiphys/${name}.pem`;
    mounts.push({ source: realpathSync(file), target, readOnly: true });
    variables.set(name, target);
  }
  return { variables, mounts };
}
