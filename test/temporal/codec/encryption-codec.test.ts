import { randomBytes } from 'node:crypto';
import { defaultPayloadConverter } from '@temporalio/common';
import { expect, it } from 'vitest';
import { SECRETS } from '../../../src/api/resources.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { EncryptionCodec, getPayloadNamespace } from '../../../src/temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../../../src/temporal/codec/payload-keys.ts';
import { buildWorkflowContext } from '../../../src/temporal/codec/payload-scope.ts';

const createCodec = async (cluster, onRejection = expect.unreachable) =>
  new EncryptionCodec(await loadPayloadKeys(cluster, 'argo'), onRejection);
const encryptValue = (codec, value) => codec.encode([defaultPayloadConverter.toPayload(value)]);
const decryptValue = async (codec, payloads) => defaultPayloadConverter.fromPayload((await codec.decode(payloads))[0]);

it.each([undefined, 'secret', { long: 'secret'.repeat(50_000) }])(
  'round-trips a value without exposing its plaintext (%#)',
  async (value) => {
    const codec = await createCodec(new ObjectStore());
    const encrypted = await encryptValue(codec, value);
    expect(Buffer.from(encrypted[0].data).includes('secret')).toBe(false);
    expect(encrypted[0].data.length).toBeLessThan(1000);
    expect(await decryptValue(codec, encrypted)).toEqual(value);
  },
);

it('decodes an unencrypted, tampered or foreign payload as undefined', async () => {
  const rejections = [];
  const codec = await createCodec(new ObjectStore(), (cause) => rejections.push(cause));
  const tampered = await encryptValue(codec, 'x');
  tampered[0].data[tampered[0].data.length - 1] ^= 1;
  const foreign = await encryptValue(await createCodec(new ObjectStore()), 'x');
  for (const payloads of [[defaultPayloadConverter.toPayload('x')], tampered, foreign])
    expect(await decryptValue(codec, payloads)).toBeUndefined();
  expect(rejections).toEqual(
    [/not encrypted/, /cannot be decrypted/, /cannot be decrypted/].map((cause) => expect.stringMatching(cause)),
  );
});

it('decrypts old and new payloads after a key rotation, also on a replica that has not restarted', async () => {
  const cluster = new ObjectStore();
  const oldCodec = await createCodec(cluster);
  await cluster.patch(
    SECRETS,
    { namespace: 'argo', name: 'tiphys-payload-keys' },
    { data: { '2999-01-01': randomBytes(32).toString('base64') } },
  );
  const newCodec = await createCodec(cluster);
  const encrypted = await encryptValue(newCodec, 'new');
  expect(Buffer.from(encrypted[0].metadata.key).toString()).toBe('2999-01-01');
  expect([
    await decryptValue(oldCodec, encrypted),
    await decryptValue(newCodec, await encryptValue(oldCodec, 'old')),
  ]).toEqual(['new', 'old']);
});

const encryptForWorkflow = (codec, workflowId) =>
  codec.encode([defaultPayloadConverter.toPayload('value')], buildWorkflowContext('default', workflowId));
const decryptInWorkflow = async (codec, payloads, workflowId) =>
  defaultPayloadConverter.fromPayload((await codec.decode(payloads, buildWorkflowContext('default', workflowId)))[0]);

it.each([
  ['team/wf/uid', 'team'],
  ['team/payload/uid', 'team'],
  ['team/wf/uid/payload/id/0', 'team'],
  ['tiphys-locks', undefined],
  ['team/payload/id/0', undefined],
])('labels a payload of the workflow %s with the namespace %s', async (workflowId, expectedNamespace) => {
  const codec = await createCodec(new ObjectStore());
  const payloads = await encryptForWorkflow(codec, workflowId);
  expect(getPayloadNamespace(payloads[0])).toBe(expectedNamespace);
  expect(await decryptInWorkflow(codec, payloads, workflowId)).toBe('value');
});

it("rejects a payload that was copied to another namespace's workflow, also without its label", async () => {
  const codec = await createCodec(new ObjectStore(), () => {});
  const [payload] = await encryptForWorkflow(codec, 'other/wf/uid');
  const { namespace: _, ...metadata } = payload.metadata;
  const copies = [
    payload,
    { ...payload, metadata },
    { ...payload, metadata: { ...metadata, namespace: Buffer.from('team') } },
  ];
  for (const workflowId of ['team/wf/uid', 'tiphys-locks'])
    for (const copy of copies) expect(await decryptInWorkflow(codec, [copy], workflowId)).toBeUndefined();
});

it('stops labeling the payloads of a workflow that has read one without a namespace', async () => {
  const codec = await createCodec(new ObjectStore());
  expect(await decryptInWorkflow(codec, await encryptValue(codec, 'released'), 'team/old/uid')).toBe('released');
  const workflowIds = ['team/old/uid', 'team/old/uid/payload/id/0', 'team/new/uid'];
  const payloads = await Promise.all(workflowIds.map((workflowId) => encryptForWorkflow(codec, workflowId)));
  expect(payloads.flat().map(getPayloadNamespace)).toEqual([undefined, undefined, 'team']);
});
