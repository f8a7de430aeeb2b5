// Readiness checks of a replica's dependencies. Each uses the replica's credentials, and rejects with the cause.
import { X509Certificate } from 'node:crypto';
import { json } from 'node:stream/consumers';
import type { Client } from '@temporalio/client';
import { hasStatusCode } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { ARGO_API_VERSION, CRON_WORKFLOWS, TASK_RESULTS, WORKFLOWS } from '../../api/resources.ts';
import type { ApiClient } from '../../kube/api-client.ts';
import type { ConnectionSettings } from '../../temporal/client/connection-settings.ts';
import { NotReadyError } from './retry.ts';

/** Below the chart's probe timeout. */
const CHECK_TIMEOUT_MS = 8000;
const REQUIRED_PLURALS = [WORKFLOWS.plural, CRON_WORKFLOWS.plural, TASK_RESULTS.plural];

/** A stream bypasses the client's request queue, so a busy replica stays ready. */
async function listArgoResources(client: ApiClient): Promise<string[]> {
  try {
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    const discovery = await json(await client.openStream(`/apis/${ARGO_API_VERSION}`, CHECK_TIMEOUT_MS, signal));
    return (discovery as { resources: { name: string }[] }).resources.map(({ name }) => name);
  } catch (cause) {
    if (hasStatusCode(cause, 404)) return [];
    const message = `cannot use the Kubernetes API server at ${client.server}: ${getErrorMessage(cause)}`;
    throw new UserError(message, { cause });
  }
}

export async function checkKubernetes(client: ApiClient): Promise<void> {
  const installedPlurals = await listArgoResources(client);
  const missingPlurals = REQUIRED_PLURALS.filter((plural) => !installedPlurals.includes(plural)).join(', ');
  if (missingPlurals)
    throw new NotReadyError(`the cluster has no ${missingPlurals} in ${ARGO_API_VERSION}: install Argo's CRDs`);
}

export async function checkTemporal(client: Client): Promise<void> {
  const { namespace } = client.options;
  const deadlineMs = Date.now() + CHECK_TIMEOUT_MS;
  try {
    await client.withDeadline(deadlineMs, () => client.workflowService.describeNamespace({ namespace }));
  } catch (cause) {
    throw new UserError(`cannot use the Temporal namespace "${namespace}": ${getErrorMessage(cause)}`, { cause });
  }
}

function parseCertificate(pem: Uint8Array): X509Certificate {
  try {
    return new X509Certificate(pem);
  } catch (error) {
    throw new UserError(`TEMPORAL_TLS_CLIENT_CERT_* is not a PEM certificate: ${getErrorMessage(error)}`);
  }
}

/** An open connection outlives its certificate, but the next one would be rejected. */
export function checkTemporalCertificate({ tls }: ConnectionSettings): void {
  const pem = typeof tls === 'object' ? tls?.clientCertPair?.crt : undefined;
  const expiresAt = pem && parseCertificate(pem).validToDate;
  if (expiresAt && expiresAt.getTime() < Date.now())
    throw new NotReadyError(`the client certificate for Temporal expired at ${expiresAt.toISOString()}`);
}
