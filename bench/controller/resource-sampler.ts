// Samples the resource usage of the controller's processes, the machine, the API server and etcd.
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiClient } from '../../src/kube/api-client.ts';
import { roundMeasurement } from '../support/numbers.ts';

const TICKS_PER_SECOND = 100;
const ETCD_METRICS_URL = 'http://127.0.0.1:2379/metrics';
const ETCD_BYTES_PATTERN = /^etcd_network_client_grpc_received_bytes_total (\S+)$/gm;
const API_WRITES_PATTERN = /^apiserver_request_total\{.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$/gm;
const MEBIBYTE = 2 ** 20;
const IDLE_POLL_INTERVAL_MS = 1000;
/** A full queue of Events takes 100 s to send. */
const MAX_IDLE_POLLS = 150;
const IDLE_SAMPLE_SECONDS = 20;

function readProcessCpuSeconds(pid: number): number {
  // The process name, in parentheses, may contain spaces.
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

function readMachineCpuSeconds(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0) / 1000;
}

export function readMemoryMiB(pid: number, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return Math.round(Number(kibibytes) / 1024);
}

function sumMetric(metrics: string, pattern: RegExp): number {
  return [...metrics.matchAll(pattern)].reduce((sum, [, value]) => sum + Number(value), 0);
}

export class ResourceSampler {
  private readonly api: ApiClient;
  /** Process IDs by report key. */
  private readonly pidsByName: Record<string, number>;

  constructor(api: ApiClient, pidsByName: Record<string, number>) {
    this.api = api;
    this.pidsByName = pidsByName;
  }

  /** Returns a function that reports the usage since this call. Memory is the peak since each process started. */
  async startSampling(): Promise<() => Promise<object>> {
    const [startWriteCount, startBytes] = [await this.readApiWriteCount(), await this.readEtcdBytes()];
    const startCpuSeconds = readMachineCpuSeconds();
    const getUsage = this.trackProcesses((pid, cpuSeconds) => ({ cpuSeconds, peakMiB: readMemoryMiB(pid, 'VmHWM') }));
    return async () => ({
      ...getUsage(),
      machineCpuSeconds: roundMeasurement(readMachineCpuSeconds() - startCpuSeconds),
      apiWrites: (await this.readApiWriteCount()) - startWriteCount,
      etcdMiB: roundMeasurement(((await this.readEtcdBytes()) - startBytes) / MEBIBYTE),
    });
  }

  /** Waits until etcd has no writes, so that the pod cleanup after a workflow's completion is counted too. */
  async waitUntilIdle(): Promise<void> {
    let previousRevision = await this.readEtcdRevision();
    for (let pollCount = 0; pollCount < MAX_IDLE_POLLS; pollCount++) {
      await sleep(IDLE_POLL_INTERVAL_MS);
      const revision = await this.readEtcdRevision();
      if (revision === previousRevision) return;
      previousRevision = revision;
    }
  }

  async measureIdleUsage(): Promise<object> {
    await this.waitUntilIdle();
    const getUsage = this.trackProcesses((pid, cpuSeconds) => ({
      percentOfCore: roundMeasurement((100 * cpuSeconds) / IDLE_SAMPLE_SECONDS),
      residentMiB: readMemoryMiB(pid, 'VmRSS'),
    }));
    await sleep(IDLE_SAMPLE_SECONDS * 1000);
    return getUsage();
  }

  private trackProcesses(describeUsage: (pid: number, cpuSecondsSince: number) => object): () => object {
    const baselines = Object.entries(this.pidsByName).map(([name, pid]) => ({
      name,
      pid,
      cpu: readProcessCpuSeconds(pid),
    }));
    return () =>
      Object.fromEntries(
        baselines.map(({ name, pid, cpu }) => [
          name,
          describeUsage(pid, roundMeasurement(readProcessCpuSeconds(pid) - cpu)),
        ]),
      );
  }

  private async readApiWriteCount(): Promise<number> {
    return sumMetric(
      await this.api.requestText({ method: 'GET', path: '/metrics', accept: 'text/plain' }),
      API_WRITES_PATTERN,
    );
  }

  private readEtcdBytes(): Promise<number> {
    return this.readEtcdMetric(ETCD_BYTES_PATTERN);
  }

  private readEtcdRevision(): Promise<number> {
    return this.readEtcdMetric(/^etcd_debugging_mvcc_current_revision (\S+)$/gm);
  }

  private async readEtcdMetric(pattern: RegExp): Promise<number> {
    return sumMetric(await (await fetch(ETCD_METRICS_URL)).text(), pattern);
  }
}
