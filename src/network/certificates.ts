import { getCACertificates, setDefaultCACertificates } from 'node:tls';

let areCertificatesLoaded = false;

/**
 * Adds the system's CA certificates to Node's defaults, for the whole process. As in Go, they are read from
 * SSL_CERT_FILE and SSL_CERT_DIR, or else from /etc/ssl. This takes about 50 ms, so call it only where TLS is used.
 */
export function trustSystemCertificates(): void {
  if (areCertificatesLoaded) return;
  areCertificatesLoaded = true;
  const defaultCertificates = new Set(getCACertificates('default'));
  const allCertificates = new Set([...defaultCertificates, ...getCACertificates('system')]);
  if (allCertificates.size > defaultCertificates.size) setDefaultCACertificates([...allCertificates]);
}
