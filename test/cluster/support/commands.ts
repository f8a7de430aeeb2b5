// Access to the test cluster, whose network namespace has no external route.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import path from 'node:path';
import { promisify } from 'node:util';

export const CLUSTER_SCRIPT = path.join(import.meta.dirname, 'cluster');
export const CLUSTER_NAME = process.env.CLUSTER_NAME ?? 'test';
/** Contains the logs. It is deleted with the cluster. */
export const CLUSTER_DIR = process.env.CLUSTER_DIR ?? `/var/tmp/tiphys-cluster-${CLUSTER_NAME}`;

export async function runCommand(program: string, args: string[], input?: string): Promise<string> {
  const execution = promisify(execFile)(program, args, { maxBuffer: 2 ** 28 });
  execution.child.stdin?.on('error', () => {}).end(input);
  return (await execution).stdout;
}

/** Runs a program in the cluster's network as an administrator, with kubectl, argo and temporal on PATH. */
export function runInCluster(program: string, args: string[], input?: string): Promise<string> {
  return runCommand(CLUSTER_SCRIPT, ['exec', program, ...args], input);
}

/** Publishes `rootfs` as the image `name`, under every tag. A tag that has been pulled is not pulled again. */
export async function publishImage(name: string, rootfs: string, configJson = '{}'): Promise<void> {
  await runCommand(CLUSTER_SCRIPT, ['image', name, rootfs, configJson]);
}

/** Forwards a local loopback port to `host:port` in the cluster's network. MinIO is at 10.244.0.1:9000. */
export async function forwardPort(port: number, host = '127.0.0.1'): Promise<{ port: number; stop(): void }> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const script = path.join(import.meta.dirname, 'forward.mjs');
  const child = spawn(CLUSTER_SCRIPT, ['exec', process.execPath, script, host, String(port)], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  child.send('socket', server);
  await once(child, 'message');
  const localPort = (server.address() as AddressInfo).port;
  server.close();
  return { port: localPort, stop: () => void child.kill() };
}
