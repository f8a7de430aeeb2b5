import { hash } from 'node:crypto';
import type { Readable } from 'node:stream';
import * as s3 from '@aws-sdk/client-s3';
import { lookup as getContentType } from 'mrmime';
import { getErrorCode } from '../../api/errors.ts';
import type { S3Artifact } from '../../api/index.ts';
import type { Chunks, UploadBody } from '../chunks.ts';
import type { ArtifactEnvironment } from '../environment.ts';
import { ServiceError } from '../errors.ts';
import { retryOperation } from '../retry.ts';
import { handleRangeError, type MultipartUpload, type RangeResponse, readInParts, writeInParts } from './parts.ts';
import { connectS3, DEFAULT_REGION } from './s3-client.ts';
import { deriveCustomerKey, getManagedKey } from './s3-encryption.ts';
import type { ListedObject, Store } from './store.ts';

/** Matches the error with which a bucket with Object Lock rejects a part that has no digest. */
const DIGEST_REQUIRED_MESSAGE = /Content-?MD5/i;

async function createBucket(sendCommand: s3.S3Client['send'], location: S3Artifact): Promise<void> {
  const { bucket: Bucket, region, createBucketIfNotPresent } = location;
  const LocationConstraint = region as s3.BucketLocationConstraint;
  const command = new s3.CreateBucketCommand({
    Bucket,
    ObjectLockEnabledForBucket: createBucketIfNotPresent?.objectLocking || undefined,
    CreateBucketConfiguration: region && region !== DEFAULT_REGION ? { LocationConstraint } : undefined,
  });
  try {
    await sendCommand(command);
  } catch (error) {
    if (getErrorCode(error) === 'BucketAlreadyOwnedByYou' || getErrorCode(error) === 'BucketAlreadyExists') return;
    throw error;
  }
  const { ServerSideEncryption: SSEAlgorithm, SSEKMSKeyId: KMSMasterKeyID } = getManagedKey(location);
  if (SSEAlgorithm === undefined) return;
  const Rules = [{ ApplyServerSideEncryptionByDefault: { SSEAlgorithm, KMSMasterKeyID } }];
  await sendCommand(new s3.PutBucketEncryptionCommand({ Bucket, ServerSideEncryptionConfiguration: { Rules } }));
}

export async function createS3Store(location: S3Artifact, environment: ArtifactEnvironment): Promise<Store> {
  const sendCommand = await connectS3(location, environment);
  const { bucket: Bucket, createBucketIfNotPresent } = location;
  let bucketCreation: Promise<void> | undefined;
  let isPartDigestRequired = false;

  async function readObject(Key: string): Promise<Chunks | undefined> {
    const object = { Bucket, Key, ...(await deriveCustomerKey(location, Key, environment)) };
    async function readRange(firstByte: number, lastByte: number, IfMatch?: string): Promise<RangeResponse> {
      const command = new s3.GetObjectCommand({ ...object, Range: `bytes=${firstByte}-${lastByte}`, IfMatch });
      const { Body, ContentRange, ContentLength, ETag } = await sendCommand(command);
      return { body: Body as Readable, contentRange: ContentRange, contentLength: ContentLength, version: ETag };
    }
    return readInParts((...range) => readRange(...range).catch(handleRangeError), environment);
  }

  async function uploadPart(part: s3.UploadPartCommandInput & { Body: Buffer }): Promise<s3.CompletedPart> {
    const ContentMD5 = isPartDigestRequired ? hash('md5', part.Body, 'base64') : undefined;
    try {
      const { ETag } = await sendCommand(new s3.UploadPartCommand({ ...part, ContentMD5 }));
      return { PartNumber: part.PartNumber, ETag };
    } catch (error) {
      if (ContentMD5 || !(error instanceof ServiceError && DIGEST_REQUIRED_MESSAGE.test(error.message))) throw error;
      isPartDigestRequired = true;
      return uploadPart(part);
    }
  }

  async function writeObject(Key: string, content: UploadBody): Promise<void> {
    if (createBucketIfNotPresent)
      bucketCreation ??= retryOperation(environment, () => createBucket(sendCommand, location));
    await bucketCreation;
    const object = { Bucket, Key, ...(await deriveCustomerKey(location, Key, environment)) };
    const createFields = { ...object, ...getManagedKey(location), ContentType: getContentType(Key) };
    const putObject = (Body: Buffer): Promise<unknown> =>
      sendCommand(new s3.PutObjectCommand({ ...createFields, Body, ContentMD5: hash('md5', Body, 'base64') }));
    async function startUpload(): Promise<MultipartUpload<s3.CompletedPart>> {
      const { UploadId } = await sendCommand(new s3.CreateMultipartUploadCommand(createFields));
      const upload = { ...object, UploadId };
      return {
        putPart: (PartNumber: number, Body: Buffer): Promise<s3.CompletedPart> =>
          uploadPart({ ...upload, PartNumber, Body }),
        complete: (Parts: s3.CompletedPart[]): Promise<unknown> =>
          sendCommand(new s3.CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } })),
        abort: (): Promise<unknown> => sendCommand(new s3.AbortMultipartUploadCommand(upload)),
      };
    }
    await writeInParts({ putObject, startUpload }, content, environment);
  }

  /** An empty page is not necessarily the last. */
  async function* listObjects(Prefix: string): AsyncGenerator<ListedObject> {
    let ContinuationToken: string | undefined;
    do {
      const command = new s3.ListObjectsV2Command({ Bucket, Prefix, ContinuationToken, EncodingType: 'url' });
      const page = await retryOperation(environment, () => sendCommand(command));
      // XML cannot represent every character of a key, but some stores ignore `EncodingType`.
      for (const { Key = '', Size: sizeBytes = 0 } of page.Contents ?? []) {
        yield { key: page.EncodingType === 'url' ? decodeURIComponent(Key.replaceAll('+', ' ')) : Key, sizeBytes };
      }
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken);
  }

  async function deleteObject(Key: string): Promise<void> {
    await retryOperation(environment, () => sendCommand(new s3.DeleteObjectCommand({ Bucket, Key }))).catch((error) => {
      if (getErrorCode(error) !== 'NoSuchKey') throw error;
    });
  }

  return { read: readObject, write: writeObject, directories: { list: listObjects, delete: deleteObject } };
}
