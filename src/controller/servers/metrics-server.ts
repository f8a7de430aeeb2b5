import { getErrorMessage } from '../../api/errors.ts';
import { fetchSdkMetrics } from '../../temporal/worker/runtime.ts';
import type { ControllerServices } from '../shared/services.ts';
import { Endpoint, type TextResponse } from './endpoint.ts';

const DEFAULT_PORT = 9090;
const DEFAULT_PATH = '/metrics';

/** Returns undefined if `metricsConfig.enabled` is false. */
export function startMetricsServer(
  { getConfig, log }: ControllerServices,
  host: string | undefined,
  renderMetrics: () => Promise<string>,
): Endpoint | undefined {
  const { enabled, port, secure: isSecure = true } = getConfig().metricsConfig ?? {};
  async function handleRequest(path: string): Promise<TextResponse | undefined> {
    if (path !== (getConfig().metricsConfig?.path || DEFAULT_PATH)) return undefined;
    const sdkMetrics = fetchSdkMetrics().catch((error) => {
      log.warn({ cause: getErrorMessage(error) }, "cannot read the Temporal SDK's metrics");
      return '';
    });
    return { statusCode: 200, text: (await renderMetrics()) + (await sdkMetrics) };
  }
  return enabled === false
    ? undefined
    : new Endpoint({ host, port: port || DEFAULT_PORT, isSecure, handleRequest, log });
}
