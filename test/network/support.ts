import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { afterAll, vi } from 'vitest';
import { startForwardProxy } from '../support/proxy.ts';
import { createSelfSignedCertificate } from '../support/servers.ts';

const INHERITED_VARIABLE = /^(AWS_|AZURE_|GOOGLE_|CLOUDSDK_|NO_PROXY$|GIT_SSL_CAINFO$)/i;

export function stubVariables(variables: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

/**
 * Sets the proxy variables and SSL_CERT_FILE for a test file. Call it before any use of TLS, since a process reads its
 * CA certificates once. `routes` starts empty, so every host name gets status 502 until a test maps it to a local port.
 */
export async function setUpPrivateNetwork(...hostNames: string[]) {
  const tls = await createSelfSignedCertificate(...hostNames);
  const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-network-'));
  const certificateFile = path.join(directory, 'ca.pem');
  writeFileSync(certificateFile, tls.cert);
  const routes: Record<string, number> = {};
  const proxy = await startForwardProxy(routes);
  const variables = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, SSL_CERT_FILE: certificateFile };
  // The clouds' SDKs must find none of the host's credentials, and must not probe a metadata server.
  const inheritedNames = Object.keys(process.env).filter((name) => INHERITED_VARIABLE.test(name));
  stubVariables({
    ...Object.fromEntries(inheritedNames.map((name) => [name, undefined])),
    ...variables,
    HOME: directory,
    AWS_EC2_METADATA_DISABLED: 'true',
    METADATA_SERVER_DETECTION: 'none',
  });
  afterAll(() => {
    proxy.stop();
    rmSync(directory, { recursive: true });
  });
  return { tls, routes, proxy, directory, variables };
}
