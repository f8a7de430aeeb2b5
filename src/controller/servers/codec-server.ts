// Temporal's codec server protocol, for its UI and CLI. Only decodes: `/encode` would let a caller forge payloads.
import type { Payload } from '@temporalio/common';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { HTTPException } from 'hono/http-exception';
import type { Logger } from 'pino';
import * as z from 'zod/mini';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import type { AccessReviewer } from '../../kube/access-review.ts';
import {
  EncryptionCodec,
  getPayloadNamespace,
  isEncryptedPayload,
  type PayloadKeys,
} from '../../temporal/codec/encryption-codec.ts';
import { type Address, type Listener, parseRequestBody, startListener } from './http.ts';

/** Exceeds the base64 size of Temporal's largest response. */
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
const ALLOWED_HEADERS = ['authorization', 'authorization-extras', 'content-type', 'x-namespace'];

const wirePayloadSchema = z.looseObject({
  metadata: z.optional(z.record(z.string(), z.string())),
  data: z.optional(z.string()),
});
const wireRequestSchema = z.object({ payloads: z.optional(z.array(wirePayloadSchema)) });
type WirePayload = z.output<typeof wirePayloadSchema>;
type RequestEnvironment = { Variables: { canAccess: AccessReviewer } };

export interface CodecServerOptions extends Address {
  /** The CORS origins to allow. */
  origins: string[];
  keys: PayloadKeys;
  /** Returns undefined if `token` is invalid. */
  authenticate(token: string): Promise<AccessReviewer | undefined>;
  log: Logger;
}

function parseWirePayload({ metadata = {}, data = '' }: WirePayload): Payload {
  const entries = Object.entries(metadata).map(([name, text]) => [name, Buffer.from(text, 'base64')]);
  return { metadata: Object.fromEntries(entries), data: Buffer.from(data, 'base64') };
}

/** Returns `payload` unchanged if it cannot be decrypted, such as a plaintext summary. */
async function decryptPayload(keys: PayloadKeys, payload: WirePayload): Promise<WirePayload> {
  let isRejected = false;
  const codec = new EncryptionCodec(keys, () => {
    isRejected = true;
  });
  const [decrypted] = await codec.decode([parseWirePayload(payload)]);
  if (isRejected) return payload;
  const toBase64 = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString('base64');
  return { metadata: { encoding: toBase64(decrypted?.metadata?.encoding) }, data: toBase64(decrypted?.data) };
}

async function authenticateRequest({ authenticate }: CodecServerOptions, { req }: Context): Promise<AccessReviewer> {
  const token = /^Bearer +(\S+)$/i.exec(req.header('authorization') ?? '')?.[1];
  const canAccess = token && (await authenticate(token));
  if (!canAccess) throw new HTTPException(401, { message: 'a valid Kubernetes bearer token is required' });
  return canAccess;
}

/** A payload's namespace is not verified yet, but decryption fails if it was changed or removed. */
async function authorizePayloads(canAccess: AccessReviewer, wirePayloads: WirePayload[]): Promise<void> {
  const encryptedPayloads = wirePayloads.map(parseWirePayload).filter(isEncryptedPayload);
  const namespaces = new Set(encryptedPayloads.map(getPayloadNamespace));
  // This bounds the number of reviews for a caller who has access to every namespace that a request can name.
  if (namespaces.size > 1 && (await canAccess('get', WORKFLOWS, undefined))) return;
  for (const namespace of namespaces) {
    if (await canAccess('get', WORKFLOWS, namespace)) continue;
    const scope = namespace ? `the namespace ${namespace}` : 'all namespaces';
    throw new HTTPException(403, { message: `the permission to get workflows in ${scope} is required` });
  }
}

async function handleDecode({ keys }: CodecServerOptions, context: Context<RequestEnvironment>): Promise<Response> {
  const { payloads: encryptedPayloads = [] } = await parseRequestBody(context, wireRequestSchema);
  await authorizePayloads(context.var.canAccess, encryptedPayloads);
  const payloads: WirePayload[] = [];
  let totalBytes = 0;
  for (const encrypted of encryptedPayloads) {
    const payload = await decryptPayload(keys, encrypted);
    totalBytes += payload.data?.length ?? 0;
    if (totalBytes > MAX_RESPONSE_BYTES)
      throw new HTTPException(413, { message: `the decoded payloads exceed ${MAX_RESPONSE_BYTES} bytes` });
    payloads.push(payload);
  }
  return context.json({ payloads }, { headers: { 'cache-control': 'no-store' } });
}

/** @throws UserError if the port cannot be bound. */
export function startCodecServer(options: CodecServerOptions): Promise<Listener> {
  const { origins, log } = options;
  const app = new Hono<RequestEnvironment>()
    .use(async (context, next) => {
      const origin = context.req.header('origin');
      if (origin === undefined || origins.includes(origin)) return next();
      return context.text('this origin is not listed in --codec-origin', 403);
    })
    .use(cors({ origin: origins, allowMethods: ['POST'], allowHeaders: ALLOWED_HEADERS }))
    .post(
      '/decode',
      async (context, next) => {
        context.set('canAccess', await authenticateRequest(options, context));
        await next();
      },
      bodyLimit({ maxSize: MAX_REQUEST_BYTES }),
      (context) => handleDecode(options, context),
    )
    .all('/decode', (context) => context.text('only POST is allowed', 405))
    .onError((error, context) => {
      if (error instanceof HTTPException) return error.getResponse();
      log.error({ cause: getErrorMessage(error) }, 'cannot decode payloads');
      return context.text("see the controller's log", 503);
    });
  return startListener(app, options).catch((error) => {
    throw new UserError(`cannot serve --codec-port: ${getErrorMessage(error)}`);
  });
}
