// injecting-webhook.mjs PKI_DIRECTORY PORT: an admission webhook on loopback that adds containers to a pod.
// The pod's annotation `inject` is the number of containers.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';

const [pkiDirectory, port] = process.argv.slice(2);
const credentials = { cert: readFileSync(`${pkiDirectory}/cert.pem`), key: readFileSync(`${pkiDirectory}/key.pem`) };

createServer(credentials, async (request, httpResponse) => {
  const { apiVersion, kind, request: review } = await json(request);
  const patch = Array.from({ length: Number(review.object.metadata.annotations?.inject ?? 0) }, (_, index) => ({
    op: 'add',
    path: '/spec/containers/-',
    value: { name: `injected-${index}`, image: 'busybox', command: index === 0 ? ['sleep', '600'] : ['true'] },
  }));
  const response = { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
  httpResponse.end(JSON.stringify({ apiVersion, kind, response }));
}).listen(port, '127.0.0.1', () => console.log('ready'));
