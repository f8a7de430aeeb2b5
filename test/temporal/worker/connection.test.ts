// A Temporal server behind a TLS proxy that requires the same credentials as a hosted service.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { ApplicationFailure } from '@temporalio/common';
import { NativeConnection } from '@temporalio/worker';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { loadTemporalSettings } from '../../../src/temporal/client/connection-settings.ts';
import { countReplicas } from '../../../src/temporal/client/task-queue.ts';
import { TemporalWorkflowClient } from '../../../src/temporal/client/workflow-client.ts';
import { loadPayloadKeys } from '../../../src/temporal/codec/payload-keys.ts';
import { connectTemporal } from '../../../src/temporal/worker/connection.ts';
import { workflowBundle } from '../../controller/test-environment.ts';
import { silentLog } from '../../support/log.ts';
import { startTemporal } from '../../support/temporal.ts';
import { createCertificate, startTemporalTlsProxy } from '../../support/tls.ts';

const authority = await createCertificate('authority');
const [serverCertificate, clientCertificate] = await Promise.all([
  createCertificate('temporal.test', authority),
  createCertificate('tiphys', authority),
]);
const serverVariables = { TEMPORAL_TLS_SERVER_CA_CERT_DATA: authority.cert, TEMPORAL_TLS_SERVER_NAME: 'temporal.test' };
const temporal = await startTemporal();
afterAll(() => temporal.stop());

const startProxy = (tlsOptions = {}) =>
  startTemporalTlsProxy(temporal.address, { key: serverCertificate.key, cert: serverCertificate.cert, ...tlsOptions });

const rejectWithPrivateValue = (): Promise<object> =>
  Promise.reject(ApplicationFailure.nonRetryable('a-private-value'));

async function runFailingWorkflow(address, variables, taskQueue, load = rejectWithPrivateValue) {
  const options = { address, workflowBundle, connection: loadTemporalSettings({}, variables).connection };
  const connection = await connectTemporal(options, await loadPayloadKeys(new ObjectStore(), 'argo'), silentLog);
  const worker = await connection.startWorker({ load }, taskQueue);
  try {
    const workflowRef = { namespace: 'team', name: taskQueue, uid: 'uid' };
    await new TemporalWorkflowClient(connection.client, taskQueue).signalWithStart(workflowRef, false);
    const handle = connection.client.workflow.getHandle(formatWorkflowId(workflowRef));
    const failure = await handle.result().catch((error) => error.cause);
    await countReplicas(connection.client, taskQueue);
    return { failure, history: await handle.fetchHistory() };
  } finally {
    await worker.stop();
    await connection.close();
  }
}

function collectText(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object'
    ? Object.values(value ?? {})
        .map(collectText)
        .join()
    : String(value);
}

it('sends the API key and headers with every call, uses no operator API, and encrypts failures', async () => {
  const { address, calls } = await startProxy();
  const variables = { ...serverVariables, TEMPORAL_API_KEY: 'the-key\n', TEMPORAL_GRPC_META_X_TENANT: 'blue' };
  const { failure, history } = await runFailingWorkflow(address, variables, 'api-key');
  expect(
    new Set(calls.map((call) => `${call.authorization} ${call['x-tenant']} ${path.dirname(call[':path'])}`)),
  ).toEqual(new Set(['Bearer the-key blue /temporal.api.workflowservice.v1.WorkflowService']));
  expect(failure.message).toBe('a-private-value');
  expect(collectText(history)).toContain('Encoded failure');
  expect(collectText(history)).not.toContain('a-private-value');
});

it('presents a client certificate, and fails to connect without one or to an untrusted server', async () => {
  const { address } = await startProxy({ ca: authority.cert, requestCert: true, rejectUnauthorized: true });
  const directory = await mkdtemp(path.join(tmpdir(), 'tiphys-tls-'));
  onTestFinished(() => rm(directory, { recursive: true }));
  await writeFile(`${directory}/key`, clientCertificate.key);
  const clientVariables = {
    TEMPORAL_TLS_CLIENT_CERT_DATA: clientCertificate.cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: `${directory}/key`,
  };
  expect(
    (await runFailingWorkflow(address, { ...serverVariables, ...clientVariables }, 'mutual')).failure.message,
  ).toBe('a-private-value');
  for (const variables of [
    serverVariables,
    { ...serverVariables, ...clientVariables, TEMPORAL_TLS_SERVER_NAME: 'other.test' },
  ])
    await expect(
      NativeConnection.connect({ address, ...loadTemporalSettings({}, variables).connection }),
    ).rejects.toThrow();
});

it("encrypts a failure thrown by the workflow's code", async () => {
  const { failure, history } = await runFailingWorkflow(temporal.address, {}, 'sandbox', async () => ({
    kind: 'start',
  }));
  expect(failure.message).toContain('undefined');
  expect(collectText(history)).not.toContain(failure.message);
});
