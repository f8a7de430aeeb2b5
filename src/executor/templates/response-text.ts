import type { HttpResponse } from '../../artifacts/http-client.ts';

/** A response becomes a node's outputs, and this is etcd's limit on an object's size. */
const MAX_RESPONSE_BYTES = 1536 * 1024;

export async function readResponseText({ body }: HttpResponse): Promise<string> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of body) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_RESPONSE_BYTES) throw new Error('the response is over 1.5 MiB: load it as an artifact');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
