// The payload encryption keys, stored in a Secret. The key with the last name in sort order encrypts; all keys decrypt.
import { randomBytes } from 'node:crypto';
import { type Cluster, isAlreadyExists } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { SECRETS } from '../../api/resources.ts';
import { KEY_BYTES, type PayloadKeys } from './encryption-codec.ts';

const SECRET_NAME = 'tiphys-payload-keys';
const REFRESH_INTERVAL_MS = 60_000;

type PayloadKey = ReturnType<PayloadKeys['getCurrentKey']>;
type SecretClient = Pick<Cluster, 'get' | 'create'>;

export async function loadPayloadKeys(cluster: SecretClient, namespace: string): Promise<PayloadKeys> {
  const metadata = { namespace, name: SECRET_NAME };
  let keys: PayloadKey[] = [];
  let readAtMs = 0;
  /** Keeps the cached keys if the Secret has none. */
  async function refreshKeys(): Promise<void> {
    readAtMs = Date.now();
    const entries = Object.entries((await cluster.get(SECRETS, metadata))?.data ?? {});
    if (entries.length > 0) keys = entries.map(parseKey).sort((left, right) => (left.id < right.id ? -1 : 1));
  }
  try {
    await refreshKeys();
    if (keys.length === 0) {
      const data = { [new Date().toISOString().slice(0, 10)]: randomBytes(KEY_BYTES).toString('base64') };
      await cluster.create(SECRETS, { apiVersion: 'v1', kind: 'Secret', metadata, data }).catch((error) => {
        // Another replica may have created the Secret.
        if (!isAlreadyExists(error)) throw error;
      });
      await refreshKeys();
    }
  } catch (cause) {
    throw new UserError(`cannot use the Secret ${namespace}/${SECRET_NAME}: ${getErrorMessage(cause)}`, { cause });
  }
  if (keys.length === 0) throw new UserError(`the Secret ${namespace}/${SECRET_NAME} contains no key`);
  return {
    getCurrentKey(): PayloadKey {
      // Encryption never waits for the Secret, and keeps the cached key if the read fails.
      if (Date.now() - readAtMs > REFRESH_INTERVAL_MS) refreshKeys().catch(() => {});
      return keys.at(-1) as PayloadKey;
    },
    async findKey(keyId: string): Promise<Buffer | undefined> {
      // Another replica may already encrypt with a new key.
      if (!keys.some(({ id }) => id === keyId)) await refreshKeys();
      return keys.find(({ id }) => id === keyId)?.key;
    },
  };
}

function parseKey([id, text]: [string, string]): PayloadKey {
  const key = Buffer.from(text, 'base64');
  if (key.length !== KEY_BYTES) throw new Error(`the key "${id}" must be ${KEY_BYTES} bytes, but is ${key.length}`);
  return { id, key };
}
