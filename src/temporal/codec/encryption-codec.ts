// The codec that every payload passes: compression, then authenticated encryption.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { brotliCompress, brotliDecompress, constants } from 'node:zlib';
import {
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  type SerializationContext,
} from '@temporalio/common';
import { SUMMARY_PREFIX } from '../contract.ts';
import { PLAINTEXT_METADATA_KEY } from '../visibility/protocol.ts';
import { PayloadScopes } from './payload-scope.ts';

const ENCODING = 'binary/tiphys';
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
export const KEY_BYTES = 32;
/** Compressing a smaller payload costs more than it saves. */
const MIN_COMPRESSED_BYTES = 4096;
const COMPRESSED_FLAG = 1;
/** The JSON of a summary, and of the SDK's metadata query, which has the current details. */
const PLAINTEXT_PREFIXES = [`"${SUMMARY_PREFIX}`, '{"definition":{"type":'];
export const NULL_PAYLOAD: Payload = { metadata: { encoding: Buffer.from('binary/null') } };

export const decompressBytes = promisify(brotliDecompress);

export interface PayloadKeys {
  /** Returns the key that encrypts new payloads. */
  getCurrentKey(): { id: string; key: Buffer };
  /** Finds the key that an existing payload names. */
  findKey(id: string): Promise<Buffer | undefined>;
}

export function compressBytes(bytes: Uint8Array): Promise<Buffer> {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 2, [constants.BROTLI_PARAM_SIZE_HINT]: bytes.length };
  return promisify(brotliCompress)(bytes, { params });
}

export async function decodeFirstPayload<T>(
  codec: PayloadCodec,
  payloads?: Payload[] | null,
  context?: SerializationContext,
): Promise<T | undefined> {
  const [payload] = await codec.decode(payloads ?? [], context);
  return payload && defaultPayloadConverter.fromPayload<T>(payload);
}

export function decodeUtf8(bytes: Uint8Array | null | undefined): string {
  return Buffer.from(bytes ?? []).toString();
}

export function isEncryptedPayload({ metadata }: Payload): boolean {
  return decodeUtf8(metadata?.encoding) === ENCODING;
}

/** Returns the Kubernetes namespace that `payload` names. Only a successful decryption authenticates it. */
export function getPayloadNamespace({ metadata }: Payload): string | undefined {
  return decodeUtf8(metadata?.namespace) || undefined;
}

function decryptBytes(key: Buffer, data: Uint8Array, namespace: string | undefined): Buffer | undefined {
  try {
    const decipher = createDecipheriv(CIPHER, key, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    if (namespace) decipher.setAAD(Buffer.from(namespace));
    decipher.setAuthTag(data.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(data.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}

function omitPlaintextMarker({ metadata, data }: Payload): Payload {
  const { [PLAINTEXT_METADATA_KEY]: _, ...otherMetadata } = metadata ?? {};
  return { metadata: otherMetadata, data };
}

/** No argument or result starts with one of these prefixes. One that did would be rejected by `decode`. */
function isPublic({ metadata, data }: Payload): boolean {
  if (metadata?.[PLAINTEXT_METADATA_KEY]) return true;
  return PLAINTEXT_PREFIXES.some((prefix) => decodeUtf8(data?.subarray(0, prefix.length)) === prefix);
}

/**
 * Payload data is the nonce, the tag, and the ciphertext of: a flag byte, the inner encoding, NUL, the data.
 * The metadata `namespace`, if present, is the additional authenticated data.
 */
export class EncryptionCodec implements PayloadCodec {
  private readonly scopes = new PayloadScopes();
  private readonly keys: PayloadKeys;
  private readonly onRejection: (cause: string) => void;

  constructor(keys: PayloadKeys, onRejection: (cause: string) => void) {
    this.keys = keys;
    this.onRejection = onRejection;
  }

  encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    const namespace = this.scopes.findNamespace(context);
    return Promise.all(
      payloads.map((payload) =>
        isPublic(payload) ? omitPlaintextMarker(payload) : this.encryptPayload(payload, namespace),
      ),
    );
  }

  decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return Promise.all(payloads.map((payload) => this.decryptPayload(payload, context)));
  }

  private async encryptPayload({ metadata, data }: Payload, namespace: string | undefined): Promise<Payload> {
    const plaintext = data ?? new Uint8Array();
    const flag = plaintext.length >= MIN_COMPRESSED_BYTES ? COMPRESSED_FLAG : 0;
    const body = flag === COMPRESSED_FLAG ? await compressBytes(plaintext) : plaintext;
    const { id, key } = this.keys.getCurrentKey();
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, key, nonce);
    if (namespace) cipher.setAAD(Buffer.from(namespace));
    const message = Buffer.concat([Buffer.of(flag), metadata?.encoding ?? Buffer.of(), Buffer.of(0), body]);
    const ciphertext = [cipher.update(message), cipher.final()];
    return {
      metadata: {
        encoding: Buffer.from(ENCODING),
        key: Buffer.from(id),
        ...(namespace && { namespace: Buffer.from(namespace) }),
      },
      data: Buffer.concat([nonce, cipher.getAuthTag(), ...ciphertext]),
    };
  }

  /** An unauthenticated payload decodes to null, so write access to Temporal does not allow forging input. */
  private async decryptPayload(payload: Payload, context: SerializationContext | undefined): Promise<Payload> {
    const { metadata, data } = payload;
    if (!data || !isEncryptedPayload(payload)) return this.rejectPayload('the payload was not encrypted by Tiphys');
    const keyId = decodeUtf8(metadata?.key);
    const key = await this.keys.findKey(keyId);
    if (!key) return this.rejectPayload(`the payload's encryption key "${keyId}" is not in the key Secret`);
    const namespace = getPayloadNamespace(payload);
    const plaintext = decryptBytes(key, data, namespace);
    if (!plaintext) return this.rejectPayload(`the payload cannot be decrypted with the key "${keyId}"`);
    if (!this.scopes.admitPayload(namespace, context))
      return this.rejectPayload(`the payload was copied from a workflow in the namespace "${namespace}"`);
    const separatorIndex = plaintext.indexOf(0, 1);
    const body = plaintext.subarray(separatorIndex + 1);
    return {
      metadata: { encoding: plaintext.subarray(1, separatorIndex) },
      data: plaintext[0] === COMPRESSED_FLAG ? await decompressBytes(body) : body,
    };
  }

  /** Throwing would permanently fail every task of a workflow that has one foreign signal in its history. */
  private rejectPayload(cause: string): Payload {
    this.onRejection(cause);
    return NULL_PAYLOAD;
  }
}
