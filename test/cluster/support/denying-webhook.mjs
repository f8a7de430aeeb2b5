// denying-webhook.mjs PKI_DIRECTORY PORT: an admission webhook on loopback that denies every request.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';

const [pkiDirectory, port] = process.argv.slice(2);
const credentials = { cert: readFileSync(`${pkiDirectory}/cert.pem`), key: readFileSync(`${pkiDirectory}/key.pem`) };

createServer(credentials, async (request, httpResponse) => {
  const { apiVersion, kind, request: review } = await json(request);
  const response = { uid: review.uid, allowed: false, status: { message: 'no pods here' } };
  httpResponse.end(JSON.stringify({ apiVersion, kind, response }));
}).listen(port, '127.0.0.1', () => console.log('ready'));
