// The SDK's native runtime, of which a process has one, and its metrics.
import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setFlagsFromString } from 'node:v8';
import { defaultFailureConverter } from '@temporalio/common';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import getPort from 'get-port';
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import { failureConverter } from '../codec/failure-converter.ts';

/** The SDK's warnings about large payloads, long workflow tasks and specialized workers, all of which are intended. */
const EXPECTED_WARNINGS = /^\[TMPRL110[34]\]|^No (activities|workflows) registered/;
const LOOPBACK = '127.0.0.1';
const SCRAPE_TIMEOUT_MS = 2000;
const PROMETHEUS_NAMING = { countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true };

let installedRuntime: { metricsAddress?: string } | undefined;

/** Only the first call has an effect. The runtime ignores process signals, and logs only warnings. */
export async function installRuntime(log: Logger, hasMetrics: boolean): Promise<void> {
  // The Prometheus exporter aggregates in native code. A metrics buffer would pass each measurement to JavaScript.
  const metricsAddress = hasMetrics ? `${LOOPBACK}:${await getPort({ host: LOOPBACK })}` : undefined;
  if (installedRuntime) return;
  // By default, V8 lets a heap grow to four times its live size, and a large workflow is live in two heaps.
  setFlagsFromString('--heap-growing-percent=100');
  // A worker accepts a custom converter only as a file to `require`, so the default converter is modified instead.
  defaultFailureConverter.errorToFailure = failureConverter.errorToFailure.bind(failureConverter);
  const logger = new DefaultLogger('WARN', ({ message, meta }) => {
    const error = meta?.error && getErrorMessage(meta.error);
    if (!EXPECTED_WARNINGS.test(message)) log.warn({ ...meta, error }, message);
  });
  const metrics = metricsAddress
    ? { prometheus: { bindAddress: metricsAddress, ...PROMETHEUS_NAMING }, attachServiceName: false }
    : undefined;
  Runtime.install({
    logger,
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} }, metrics },
  });
  installedRuntime = { metricsAddress };
}

/** Returns the Prometheus text format, which is empty until a runtime with metrics is installed. */
export async function fetchSdkMetrics(): Promise<string> {
  if (!installedRuntime?.metricsAddress) return '';
  const options = { agent: false, signal: AbortSignal.timeout(SCRAPE_TIMEOUT_MS) };
  const [response] = await once(get(`http://${installedRuntime.metricsAddress}/metrics`, options), 'response');
  return text(response);
}
