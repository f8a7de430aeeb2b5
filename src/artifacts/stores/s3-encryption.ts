// The request fields for server-side encryption.
import { argon2Sync, createHash } from 'node:crypto';
import type { PutObjectRequest } from '@aws-sdk/client-s3';
import type { S3Artifact } from '../../api/index.ts';
import type { ArtifactEnvironment } from '../environment.ts';

/** The parameters with which Argo's client derives each object's key. Its objects cannot be decrypted with others. */
const ARGON2ID_PARAMETERS = { passes: 1, memory: 64 * 1024, parallelism: 4, tagLength: 32 };

export type CustomerKey = Pick<PutObjectRequest, 'SSECustomerAlgorithm' | 'SSECustomerKey' | 'SSECustomerKeyMD5'>;
export type ManagedKey = Pick<PutObjectRequest, 'ServerSideEncryption' | 'SSEKMSKeyId' | 'SSEKMSEncryptionContext'>;

/** Every request that reads or writes the object's content needs these fields. */
export async function deriveCustomerKey(
  { encryptionOptions, bucket, insecure }: S3Artifact,
  key: string,
  environment: ArtifactEnvironment,
): Promise<CustomerKey> {
  const { enableEncryption, serverSideCustomerKeySecret: selector, kmsKeyId } = encryptionOptions ?? {};
  if (!enableEncryption || !selector?.name) return {};
  if (kmsKeyId) throw new Error('serverSideCustomerKeySecret and kmsKeyId cannot be set together');
  if (insecure) throw new Error('serverSideCustomerKeySecret cannot be used with insecure: true');
  const message = await environment.readSecret(selector);
  // Synchronous and native, so that only one derivation at a time allocates its 64 MiB, and frees them on return.
  const derivedKey = argon2Sync('argon2id', { ...ARGON2ID_PARAMETERS, message, nonce: `${bucket}${key}` });
  return {
    SSECustomerAlgorithm: 'AES256',
    SSECustomerKey: derivedKey.toString('base64'),
    SSECustomerKeyMD5: createHash('md5').update(derivedKey).digest('base64'),
  };
}

/** The request that creates an object needs these fields. */
export function getManagedKey({ encryptionOptions }: S3Artifact): ManagedKey {
  const { enableEncryption, serverSideCustomerKeySecret, kmsKeyId, kmsEncryptionContext } = encryptionOptions ?? {};
  if (!enableEncryption || serverSideCustomerKeySecret?.name) return {};
  if (!kmsKeyId) return { ServerSideEncryption: 'AES256' };
  return {
    ServerSideEncryption: 'aws:kms',
    SSEKMSKeyId: kmsKeyId,
    SSEKMSEncryptionContext: kmsEncryptionContext ? Buffer.from(kmsEncryptionContext).toString('base64') : undefined,
  };
}
