// Lifecycle hooks and probes. Each runs as a command in the container, so a step cannot make the host send requests.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Container, Probe } from '../../api/index.ts';
import type { RunningContainer } from '../runtimes/runtime.ts';

/** The mount path of busybox in a container for which `needsBusybox` is true. */
export const ACTION_BUSYBOX = '/.tiphys/busybox';
/** Overrides `periodSeconds`, whose only purpose is to limit the load on a node. */
const PROBE_INTERVAL_MS = 250;
/** Added to `timeoutSeconds`, because starting the command is slower than a kubelet's probe. */
const PROBE_OVERHEAD_SECONDS = 5;

type Action = Pick<Probe, 'exec' | 'httpGet' | 'tcpSocket' | 'grpc'> & { sleep?: { seconds: number } };

export function needsBusybox({ readinessProbe, startupProbe, lifecycle }: Container): boolean {
  const actions = [readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop];
  return actions.some((action) => action && !action.exec);
}

function buildCommand({ container, podIp }: ActionTarget, { exec, httpGet, tcpSocket, grpc, sleep }: Action): string[] {
  if (exec) return exec.command ?? [];
  if (sleep) return [ACTION_BUSYBOX, 'sleep', String(sleep.seconds)];
  const host = (httpGet ?? tcpSocket)?.host || podIp;
  const portOrName = (httpGet ?? tcpSocket ?? grpc)?.port;
  const port = String(container.ports?.find(({ name }) => name === portOrName)?.containerPort ?? portOrName);
  // Busybox supports neither gRPC nor, reliably, TLS. A TCP connection check replaces both.
  if (!httpGet || httpGet.scheme === 'HTTPS') return [ACTION_BUSYBOX, 'nc', host, port, '-e', ACTION_BUSYBOX];
  const headers = (httpGet.httpHeaders ?? []).map(({ name, value }) => `--header=${name}: ${value}`);
  const url = `http://${host}:${port}/${(httpGet.path ?? '').replace(/^\//, '')}`;
  return [ACTION_BUSYBOX, 'wget', '-q', '-Y', 'off', '-O', '/dev/null', ...headers, url];
}

export interface ActionTarget {
  container: Container;
  runningContainer: RunningContainer;
  podIp: string;
  /** Aborted when the container exits. */
  exitSignal: AbortSignal;
}

/** Returns true if `action` succeeds. It is cancelled when the container exits or `timeoutSignal` is aborted. */
export async function runAction(target: ActionTarget, action: Action, timeoutSignal?: AbortSignal): Promise<boolean> {
  if (target.exitSignal.aborted) return false;
  const signal = timeoutSignal ? AbortSignal.any([target.exitSignal, timeoutSignal]) : target.exitSignal;
  return target.runningContainer.exec(buildCommand(target, action), signal).catch(() => false);
}

/** Repeats `probe` until it succeeds. Returns false if the container exits first. */
export async function waitForProbe(target: ActionTarget, probe: Probe | undefined): Promise<boolean> {
  const { initialDelaySeconds = 0, timeoutSeconds = 1 } = probe ?? {};
  for (let delayMs = initialDelaySeconds * 1000; probe && !target.exitSignal.aborted; delayMs = PROBE_INTERVAL_MS) {
    await sleep(delayMs, undefined, { signal: target.exitSignal }).catch(() => {});
    const timeoutController = new AbortController();
    using _timer = setTimeout(() => timeoutController.abort(), (timeoutSeconds + PROBE_OVERHEAD_SECONDS) * 1000);
    if (await runAction(target, probe, timeoutController.signal)) break;
  }
  return !target.exitSignal.aborted;
}
