// The Temporal SDK reads certificates only when it connects, so renewed files need a new connection.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import type { ConnectionSettings } from '../../temporal/client/connection-settings.ts';
import type { PayloadKeys } from '../../temporal/codec/encryption-codec.ts';
import { connectTemporal, type TemporalOptions } from '../../temporal/worker/connection.ts';
import { checkTemporalCertificate } from './dependency-checks.ts';

const POLL_INTERVAL_MS = 2000;

export interface RenewalOptions {
  temporal: TemporalOptions;
  loadConnection(): ConnectionSettings;
  keys: PayloadKeys;
  log: Logger;
  signal: AbortSignal;
}

/** Resolves once the certificate files differ from those in use, and Temporal accepts them. */
export async function waitForRenewedCertificates(options: RenewalOptions): Promise<void> {
  const { temporal, keys, log, signal } = options;
  for (;;) {
    await sleep(POLL_INTERVAL_MS, undefined, { signal, ref: false });
    try {
      const connection = options.loadConnection();
      if (isDeepStrictEqual(connection, temporal.connection)) continue;
      checkTemporalCertificate(connection);
      return await (await connectTemporal({ ...temporal, connection }, keys, log)).close();
    } catch (error) {
      log.warn(
        { cause: getErrorMessage(error) },
        'cannot use the changed Temporal certificates; retaining the current ones',
      );
    }
  }
}
