import { RE2JS } from 're2js';

/** The messages of transient network and API server errors. */
const TRANSIENT_MESSAGE =
  /etcdserver: |TLS handshake timeout|i\/o timeout|connection (timed out|reset by peer|refused|closed by foreign host)|http2: |exceeded quota|ECONNRESET|ECONNREFUSED|ETIMEDOUT|EAI_AGAIN/i;

/** `pattern` is `TRANSIENT_ERROR_PATTERN`. As in Argo, one that does not compile matches nothing. */
export function matchesTransientPattern(message: string, pattern: string | undefined): boolean {
  try {
    return pattern ? RE2JS.compile(pattern).matcher(message).find() : false;
  } catch {
    return false;
  }
}

export function isTransientMessage(message: string, pattern: string | undefined): boolean {
  return TRANSIENT_MESSAGE.test(message) || matchesTransientPattern(message, pattern);
}
