// /healthz and /readyz. They are served from before the controller starts until the process exits.
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import { Endpoint, type TextResponse } from './endpoint.ts';
import type { Address } from './http.ts';

/** The port is unauthenticated, so requests share one check. */
const CHECK_CACHE_MS = 1000;
const OK: TextResponse = { statusCode: 200, text: 'ok\n' };
const NOT_READY: TextResponse = { statusCode: 503, text: 'not ready\n' };

export class HealthServer {
  /** Rejects if a dependency is unusable. Undefined while the controller is not running. */
  checkReadiness?: () => Promise<unknown>;
  private cachedCheck?: Promise<TextResponse>;
  private readonly endpoint: Endpoint;
  private readonly log: Logger;

  constructor(address: Address, log: Logger) {
    this.log = log;
    this.endpoint = new Endpoint({ ...address, isSecure: false, handleRequest: this.handleRequest.bind(this), log });
  }

  close(): void {
    this.endpoint.close();
  }

  private async handleRequest(path: string): Promise<TextResponse | undefined> {
    if (path !== '/readyz') return path === '/healthz' ? OK : undefined;
    if (!this.checkReadiness) return NOT_READY;
    this.cachedCheck ??= this.runCheck(this.checkReadiness);
    return this.cachedCheck;
  }

  private async runCheck(checkReadiness: () => Promise<unknown>): Promise<TextResponse> {
    try {
      await checkReadiness();
      return OK;
    } catch (error) {
      this.log.warn({ cause: getErrorMessage(error) }, 'readiness check failed');
      return NOT_READY;
    } finally {
      setTimeout(() => (this.cachedCheck = undefined), CHECK_CACHE_MS).unref();
    }
  }
}
