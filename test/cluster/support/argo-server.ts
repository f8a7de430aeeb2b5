import { runInCluster } from './commands.ts';
import { findFreeClusterPort, startService } from './services.ts';

/** Starts the unmodified Argo Server, configured by `configMap` in namespace `argo`. */
export async function startArgoServer(configMap = 'workflow-controller-configmap') {
  const port = await findFreeClusterPort();
  const address = `127.0.0.1:${port}`;
  const flags = ['--namespace=argo', `--configmap=${configMap}`, '--auth-mode=server', '--secure=false'];
  // Each of the server's gateways connects to the server itself asynchronously, and responds with 503 until then.
  const probeArguments = [
    '-sS',
    '-o',
    '/dev/null',
    '-w',
    '%{http_code}',
    `http://${address}/api/v1/workflows/argo/absent`,
  ];
  const isReady = async () => (await runInCluster('curl', probeArguments)) !== '503';
  const service = await startService('argo-server', ['argo', 'server', ...flags, `--port=${port}`], isReady);
  return {
    ...service,
    url: `http://${address}`,
    /** Runs the Argo CLI as a client of this server. */
    runArgo: (...args: string[]) => runInCluster('argo', [`--argo-server=${address}`, '--secure=false', ...args]),
  };
}
