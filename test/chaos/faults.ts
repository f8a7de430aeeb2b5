// The faults that the chaos test injects. Each resolves once its target has recovered.
import { setTimeout as sleep } from 'node:timers/promises';
import type { createRandom } from '../engine/support/generate.ts';
import type { Daemon } from './daemon.ts';
import type { FaultInjectingProxy } from './fault-injecting-proxy.ts';
import type { Replica, Stack } from './stack.ts';

type Random = ReturnType<typeof createRandom>;

/** Longer than the timeout after which Temporal reassigns an unresponsive worker's task. */
const LONG_OUTAGE_MS = 16_000;
/** Runs that make progress in this time are ahead of the restored copy. */
const MAX_BACKUP_AGE_MS = 6000;
const MAX_TERMINATED_RUNS = 5;

async function restartDaemon(daemon: Daemon, signal: NodeJS.Signals, onStopped = async () => {}): Promise<void> {
  await daemon.stop(signal);
  await onStopped();
  await daemon.start();
}

export async function listOpenWorkflowIds({ client }: Stack): Promise<string[]> {
  const ids = [];
  for await (const { workflowId } of client.workflow.list({ query: "ExecutionStatus = 'Running'" }))
    ids.push(workflowId);
  return ids;
}

/** `random` is dedicated to this fault, so that the seed alone determines the whole sequence. */
export function createFaults(stack: Stack, replica: Replica, random: Random) {
  const outageMs = random.nextBoolean(0.3) ? LONG_OUTAGE_MS : 500 + random.nextInt(3000);
  const recoveryMode = random.pickOne('deliver', 'reset');
  const partitionProxies = (...proxies: FaultInjectingProxy[]) =>
    Promise.all(proxies.map((proxy) => proxy.partition(outageMs, recoveryMode)));
  return {
    'kill a controller': () => restartDaemon(replica.process, 'SIGKILL'),
    'restart a controller': () => restartDaemon(replica.process, 'SIGTERM'),
    'freeze a controller': () => replica.process.freeze(outageMs),
    'partition a controller': () => partitionProxies(replica.kubernetesProxy, replica.temporalProxy),
    'partition a controller from Kubernetes': () => partitionProxies(replica.kubernetesProxy),
    'partition a controller from Temporal': () => partitionProxies(replica.temporalProxy),
    'kill Temporal': () => restartDaemon(stack.temporal, 'SIGKILL', () => sleep(random.nextInt(2000))),
    "wipe Temporal's database": () => restartDaemon(stack.temporal, 'SIGKILL', () => stack.temporal.wipeDatabase()),
    "restore Temporal's database": async () => {
      await stack.temporal.backUpDatabase();
      await sleep(1000 + random.nextInt(MAX_BACKUP_AGE_MS));
      await restartDaemon(stack.temporal, 'SIGKILL', () => stack.temporal.restoreDatabase());
    },
    'kill the API server': () => restartDaemon(stack.primary.kubernetes.process, 'SIGKILL'),
    'terminate runs': async () => {
      const ids = await listOpenWorkflowIds(stack);
      const selectedIds = new Set(ids.slice(0, MAX_TERMINATED_RUNS).map(() => random.pickOne(...ids)));
      // A run may have closed since it was listed.
      await Promise.allSettled([...selectedIds].map((id) => stack.client.workflow.getHandle(id).terminate()));
    },
  };
}

export type FaultName = keyof ReturnType<typeof createFaults>;

const FAULT_WEIGHTS: Record<FaultName, number> = {
  'kill a controller': 7,
  'restart a controller': 1,
  'freeze a controller': 2,
  'partition a controller': 2,
  'partition a controller from Kubernetes': 2,
  'partition a controller from Temporal': 2,
  'kill Temporal': 2,
  "wipe Temporal's database": 1,
  "restore Temporal's database": 2,
  'kill the API server': 1,
  'terminate runs': 2,
};

/** Samples without replacement, so that a long test matches `FAULT_WEIGHTS`. The result always includes a restore. */
export function sampleFaults(faultCount: number, random: Random): FaultName[] {
  const sampledFaults = [];
  while (sampledFaults.length < faultCount) {
    const remainingFaults = Object.entries(FAULT_WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));
    while (remainingFaults.length > 0)
      sampledFaults.push(...remainingFaults.splice(random.nextInt(remainingFaults.length), 1));
  }
  const faults = sampledFaults.slice(0, faultCount);
  const restoreFault = "restore Temporal's database";
  return faultCount === 0 || faults.includes(restoreFault)
    ? faults
    : faults.with(Math.floor(faultCount / 2), restoreFault);
}
