import { Connection, type ConnectionOptions } from '@temporalio/client';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { trustSystemCertificates } from '../../network/certificates.ts';
import { type ConnectionSettings, loadTemporalSettings } from '../../temporal/client/connection-settings.ts';
import { checkServerVersion, listRegisteredAttributes } from '../../temporal/client/server-features.ts';
import { SEARCH_ATTRIBUTE_NAMES } from '../../temporal/visibility/search-attributes.ts';
import { type CheckResult, type ProbeResult, runCheck } from './check.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const GRPC_NOT_FOUND = 5;
const CONNECTION_HINT =
  'Check the address, and the TEMPORAL_TLS_* and TEMPORAL_API_KEY variables: see docs/guides/security.md.';
const TEMPORAL_CLOUD_ADDRESS = /\.(tmprl\.cloud|api\.temporal\.io)(:\d+)?$/;

/** Selects the proxy as the controller does, instead of by the rules of grpc-js. */
function buildProxyOptions(
  address: string,
  proxy: ConnectionSettings['proxy'],
): Pick<ConnectionOptions, 'address' | 'channelArgs'> {
  const { targetHost, basicAuth } = proxy ?? {};
  const tunnel = targetHost && {
    'grpc.http_connect_target': `dns:${address}`,
    'grpc.default_authority': address,
    ...(basicAuth && { 'grpc.http_connect_creds': `${basicAuth.username}:${basicAuth.password}` }),
  };
  return { address: targetHost ?? address, channelArgs: { 'grpc.enable_http_proxy': 0, ...tunnel } };
}

/** The search attributes are optional, so the hint does not fail the check. */
function formatRegistrationHint(address: string, namespace: string, registeredNames: string[]): string | undefined {
  const missingNames = SEARCH_ATTRIBUTE_NAMES.filter((name) => !registeredNames.includes(name));
  if (missingNames.length === 0) return undefined;
  const attributeFlags = missingNames.map((name) => `--name ${name} --type Keyword`);
  const commands = TEMPORAL_CLOUD_ADDRESS.test(address)
    ? attributeFlags.map(
        (flags) => `temporal cloud namespace search-attribute create --namespace ${namespace} ${flags}`,
      )
    : [
        `temporal operator search-attribute create --address ${address} --namespace ${namespace} ${attributeFlags.join(' ')}`,
      ];
  return `To search for workflows in Temporal, register its attributes: ${commands.join(' && ')}`;
}

async function describeNamespace(
  address: string,
  namespace: string,
  { proxy, ...credentials }: ConnectionSettings,
): Promise<ProbeResult> {
  trustSystemCertificates();
  const connection = Connection.lazy({ ...buildProxyOptions(address, proxy), ...credentials });
  try {
    return await connection.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, async () => {
      const { workflowService } = connection;
      const { config } = await workflowService.describeNamespace({ namespace });
      await checkServerVersion(workflowService);
      const retentionHours = Number(config?.workflowExecutionRetentionTtl?.seconds) / 3600;
      const detail = `${address} has the namespace "${namespace}", with a retention period of ${retentionHours} h`;
      // Credentials that can describe the namespace may not be allowed to query it.
      const registeredNames = await listRegisteredAttributes(workflowService, namespace).catch(() => undefined);
      const hint = registeredNames && formatRegistrationHint(address, namespace, registeredNames);
      return { verdict: 'ok', detail, advice: hint };
    });
  } catch (error) {
    if (error instanceof UserError) return { verdict: 'failed', detail: error.message, advice: 'Upgrade the server.' };
    if ((error as { code?: number }).code !== GRPC_NOT_FOUND) throw new Error(`${address}: ${getErrorMessage(error)}`);
    const hint = `Create it: temporal operator namespace create --address ${address} --namespace ${namespace}`;
    return { verdict: 'failed', detail: `${address} has no namespace "${namespace}"`, advice: hint };
  } finally {
    await connection.close();
  }
}

export function checkTemporal(temporalAddress?: string, temporalNamespace?: string): Promise<CheckResult> {
  return runCheck('Temporal', CONNECTION_HINT, async () => {
    const { address, namespace, connection } = loadTemporalSettings(
      { temporalAddress, temporalNamespace },
      process.env,
    );
    if (!address) return { verdict: 'skipped', detail: '--temporal-address is not set' };
    return describeNamespace(address, namespace, connection);
  });
}
