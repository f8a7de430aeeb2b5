import { randomBytes } from 'node:crypto';
import { defaultPayloadConverter } from '@temporalio/common';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { SECRETS } from '../../../src/api/resources.ts';
import { startCodecServer } from '../../../src/controller/servers/codec-server.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { EncryptionCodec } from '../../../src/temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../../../src/temporal/codec/payload-keys.ts';
import { silentLog } from '../../support/log.ts';

const UI_ORIGIN = 'https://temporal.example.com';
const keys = await loadPayloadKeys(new ObjectStore(), 'argo');
const REVIEWERS = { reader: async () => true, team: async (_verb, _type, namespace) => namespace === 'team' };
const authenticate = async (token) =>
  token === 'unchecked' ? Promise.reject(new Error('an outage')) : REVIEWERS[token];
const options = { host: '127.0.0.1', port: 0, origins: [UI_ORIGIN], keys, authenticate, log: silentLog };
const server = await startCodecServer(options);
afterAll(() => server.close());

const sendRequest = ({ path = '/decode', headers = {}, ...request }) =>
  fetch(`http://127.0.0.1:${server.port}${path}`, {
    method: 'POST',
    body: '{}',
    headers: { authorization: 'Bearer reader', origin: UI_ORIGIN, ...headers },
    ...request,
  });
const toWirePayload = ({ metadata, data }: { metadata?; data? }) => ({
  metadata: Object.fromEntries(
    Object.keys(metadata).map((name) => [name, Buffer.from(metadata[name]).toString('base64')]),
  ),
  data: Buffer.from(data).toString('base64'),
});

it('decrypts encrypted payloads, and returns other payloads unchanged', async () => {
  const plaintext = defaultPayloadConverter.toPayload({ value: 'private' });
  const [encrypted] = await new EncryptionCodec(keys, expect.unreachable).encode([plaintext]);
  const corrupted = { ...toWirePayload(encrypted), data: 'AAAA' };
  const response = await sendRequest({
    body: JSON.stringify({ payloads: [toWirePayload(encrypted), toWirePayload(plaintext), corrupted] }),
  });
  expect(response.headers.get('access-control-allow-origin')).toBe(UI_ORIGIN);
  expect(await response.json()).toEqual({ payloads: [toWirePayload(plaintext), toWirePayload(plaintext), corrupted] });
});

const PRIVATE_PAYLOAD = defaultPayloadConverter.toPayload({ value: 'private' });

async function encryptWirePayload(workflowId: string) {
  const context = { type: 'workflow', namespace: 'default', workflowId } as const;
  return toWirePayload((await new EncryptionCodec(keys, expect.unreachable).encode([PRIVATE_PAYLOAD], context))[0]);
}

async function decodePayloads(token: string, ...payloads) {
  const response = await sendRequest({
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify({ payloads }),
  });
  return response.ok ? (await response.json()).payloads : `${response.status} ${await response.text()}`;
}

it("authorizes by each payload's namespace, and requires cluster-wide access for one without a namespace", async () => {
  const workflowIds = ['team/wf/uid', 'other/wf/uid', 'tiphys-locks'];
  const [teamPayload, otherPayload, lockPayload] = await Promise.all(workflowIds.map(encryptWirePayload));
  const plaintext = toWirePayload(PRIVATE_PAYLOAD);
  expect(await decodePayloads('team', teamPayload, plaintext)).toEqual([plaintext, plaintext]);
  expect(await decodePayloads('team', teamPayload, otherPayload)).toMatch(/^403 .* in the namespace other /);
  expect(await decodePayloads('team', lockPayload)).toMatch(/^403 .* in all namespaces /);
  expect(await decodePayloads('reader', teamPayload, otherPayload, lockPayload)).toEqual(Array(3).fill(plaintext));
});

it.each(['other/wf/uid', 'tiphys-locks'])('does not decrypt a relabeled payload of %s', async (workflowId) => {
  const { metadata, data } = await encryptWirePayload(workflowId);
  const relabeled = { metadata: { ...metadata, namespace: btoa('team') }, data };
  expect(await decodePayloads('team', relabeled)).toEqual([relabeled]);
});

it('accepts a CORS preflight without a token', async () => {
  const response = await sendRequest({ method: 'OPTIONS', body: null, headers: { authorization: '' } });
  expect([response.status, response.headers.get('access-control-allow-headers')]).toEqual([
    204,
    expect.stringContaining('x-namespace'),
  ]);
});

it.each([
  [400, { body: '{"payloads":[{"data":5}]}' }],
  [400, { body: 'not JSON' }],
  [401, { headers: { authorization: '' } }],
  [401, { headers: { authorization: 'Bearer unknown' } }],
  [403, { headers: { origin: `${UI_ORIGIN}.example.org` } }],
  [404, { path: '/encode' }],
  [405, { method: 'GET', body: null }],
  [413, { body: ' '.repeat(9_000_000) }],
  [503, { headers: { authorization: 'Bearer unchecked' } }],
])('rejects an invalid request with status %i', async (statusCode, request) => {
  expect((await sendRequest(request)).status).toBe(statusCode);
});

it('throws if its port is in use', async () => {
  await expect(startCodecServer({ ...options, port: server.port })).rejects.toThrow('cannot serve --codec-port');
});

it('loads a new key and drops a removed key without a restart', async () => {
  const cluster = new ObjectStore();
  const rotatedKeys = await loadPayloadKeys(cluster, 'argo');
  const oldKeyId = rotatedKeys.getCurrentKey().id;
  const data = { [oldKeyId]: null, '2999-01-01': randomBytes(32).toString('base64') };
  await cluster.patch(SECRETS, { namespace: 'argo', name: 'tiphys-payload-keys' }, { data });
  vi.setSystemTime(Date.now() + 61_000);
  onTestFinished(() => void vi.useRealTimers());
  await vi.waitFor(() => expect(rotatedKeys.getCurrentKey().id).toBe('2999-01-01'));
  expect(await rotatedKeys.findKey(oldKeyId)).toBeUndefined();
});
