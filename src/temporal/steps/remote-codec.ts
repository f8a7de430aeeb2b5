// A client of a team's codec server, by Temporal's remote codec protocol.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { Payload, PayloadCodec } from '@temporalio/common';
import * as z from 'zod/mini';
import { getErrorMessage, isRetryableStatus, TransientError, UserError } from '../../api/errors.ts';
import { tryParseJson } from '../../api/json/values.ts';
import { createAgentPool } from '../../network/agent.ts';

const REQUEST_TIMEOUT_MS = 10_000;
const responseSchema = z.object({
  payloads: z.array(z.object({ metadata: z.optional(z.record(z.string(), z.string())), data: z.nullish(z.string()) })),
});
const getAgent = createAgentPool();

function mapPayload<From, To>(
  { metadata, data }: { metadata?: Record<string, From> | null; data?: From | null },
  convertBytes: (bytes: From) => To,
): { metadata: Record<string, To>; data?: To } {
  const entries = Object.entries(metadata ?? {}).map(([key, bytes]) => [key, convertBytes(bytes)]);
  return { metadata: Object.fromEntries(entries), data: data ? convertBytes(data) : undefined };
}

/** The codec throws a TransientError if a retry can succeed, and otherwise a UserError. */
export function createRemoteCodec(baseUrl: string, namespace: string, authorization?: string): PayloadCodec {
  async function postPayloads(action: 'encode' | 'decode', payloads: Payload[]): Promise<Payload[]> {
    if (payloads.length === 0) return [];
    const url = new URL(`${baseUrl.replace(/\/$/, '')}/${action}`);
    const description = `the remote codec at ${url.origin} cannot ${action} a payload`;
    const body = { payloads: payloads.map((payload) => mapPayload(payload, (bytes) => bytes.toBase64())) };
    const headers = { 'Content-Type': 'application/json', 'X-Namespace': namespace };
    const request = (url.protocol === 'https:' ? https : http).request(url, {
      method: 'POST',
      agent: getAgent(url),
      headers: { ...headers, ...(authorization && { Authorization: authorization }) },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    function throwTransientError(error: unknown): never {
      throw new TransientError(`${description}: ${getErrorMessage(error)}`);
    }
    // A later error also fails the response's stream.
    request.on('error', () => {}).end(JSON.stringify(body));
    const [response] = (await once(request, 'response').catch(throwTransientError)) as [IncomingMessage];
    const responseText = await text(response).catch(throwTransientError);
    const { statusCode = 0 } = response;
    if (isRetryableStatus(statusCode)) throwTransientError(`HTTP status ${statusCode}`);
    if (statusCode !== 200) throw new UserError(`${description}: HTTP status ${statusCode}`);
    const results = responseSchema.safeParse(tryParseJson(responseText)).data?.payloads;
    if (results?.length !== payloads.length) throw new UserError(`${description}: its response is malformed`);
    return results.map((payload) => mapPayload(payload, (base64): Uint8Array => Buffer.from(base64, 'base64')));
  }
  return {
    encode: (payloads) => postPayloads('encode', payloads),
    decode: (payloads) => postPayloads('decode', payloads),
  };
}
