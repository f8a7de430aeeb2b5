import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { UserError } from '../api/errors.ts';
import { SERVICE_ACCOUNT_DIR } from '../pod/paths.ts';
import type { Credentials, Endpoint } from './endpoint.ts';

async function readServiceAccountFile(name: string): Promise<string> {
  const file = `${SERVICE_ACCOUNT_DIR}/${name}`;
  try {
    return (await readFile(file, 'utf8')).trim();
  } catch (cause) {
    throw new UserError(`cannot read ${file}: the pod's service account token is not mounted`, { cause });
  }
}

export function isInPod(): boolean {
  return process.env.KUBERNETES_SERVICE_HOST !== undefined;
}

export function readPodNamespace(): Promise<string> {
  return readServiceAccountFile('namespace');
}

export async function loadInClusterEndpoint(): Promise<Endpoint> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (host === undefined)
    throw new UserError('not running in a Kubernetes cluster: KUBERNETES_SERVICE_HOST is not set');
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    tls: { ca: await readServiceAccountFile('ca.crt') },
    getCredentials: async (): Promise<Credentials> => ({
      headers: { authorization: `Bearer ${await readServiceAccountFile('token')}` },
      ca: await readServiceAccountFile('ca.crt'),
    }),
  };
}
