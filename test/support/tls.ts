import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import { BasicConstraintsExtension, SubjectAlternativeNameExtension, X509CertificateGenerator } from '@peculiar/x509';
import { onTestFinished } from 'vitest';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** Without `issuer`, it creates a self-signed CA certificate. */
export async function createCertificate(name, issuer?, notAfter?: Date) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(Date.now() - 60_000),
    notAfter,
    publicKey: keys.publicKey,
    signingKey: (issuer?.keys ?? keys).privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new BasicConstraintsExtension(!issuer),
      new SubjectAlternativeNameExtension([{ type: 'dns', value: name }]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { name, keys, key, cert: certificate.toString('pem') };
}

/** Terminates TLS in front of the Temporal server at `upstreamAddress`, for one test. */
export async function startTemporalTlsProxy(upstreamAddress: string, tlsOptions: object, port = 0) {
  const calls = [];
  const upstream = connect(`http://${upstreamAddress}`);
  const proxy = createSecureServer(tlsOptions);
  proxy.on('stream', (stream, headers) => {
    calls.push(headers);
    const request = upstream.request({ ...headers, ':scheme': 'http' });
    stream.on('error', () => {}).on('close', () => request.close());
    stream.pipe(request.on('error', () => stream.destroy()));
    request.on('response', (responseHeaders) => {
      if (stream.destroyed) return;
      if (responseHeaders['grpc-status']) return stream.respond(responseHeaders, { endStream: true });
      let trailers = {};
      stream.respond(responseHeaders, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers(trailers));
      request.on('trailers', (upstreamTrailers) => (trailers = upstreamTrailers)).pipe(stream);
    });
  });
  await once(proxy.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    upstream.destroy();
    proxy.close();
  });
  return { address: `127.0.0.1:${(proxy.address() as { port: number }).port}`, calls, proxy };
}
