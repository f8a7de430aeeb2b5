// Transfers one object in parallel, individually retried parts. Requires range reads and multipart uploads.
import {
  type Chunks,
  createBufferRing,
  MEBIBYTE,
  mapItemsInOrder,
  splitIntoBlocks,
  type UploadBody,
} from '../chunks.ts';
import type { ArtifactEnvironment } from '../environment.ts';
import { ServiceError, StoreError } from '../errors.ts';
import { markBodyErrorsRetryable, retryOperation } from '../retry.ts';

export const PART_BYTES = 8 * MEBIBYTE;
const PART_CONCURRENCY = 4;
/** The limit of S3 and OSS, and a fifth of Azure's. */
const MAX_PART_COUNT = 10_000;

export interface RangeResponse {
  body: Chunks;
  /** Absent if the server returns all of a small object. */
  contentRange?: string;
  contentLength?: number | string;
  /** An ETag or a generation, so that every part comes from the same object. */
  version?: string;
}

export const EMPTY_OBJECT: RangeResponse = { body: [], contentLength: 0 };

/** `lastByte` is inclusive, as in HTTP, and may exceed the size. Returns undefined if the object does not exist. */
export type RangeReader = (firstByte: number, lastByte: number, version?: string) => Promise<RangeResponse | undefined>;

/** S3 and OSS reject any range of an empty object with status 416. */
export function handleRangeError(error: unknown): RangeResponse | undefined {
  if (error instanceof ServiceError && error.code === 'NoSuchKey') return undefined;
  if (error instanceof ServiceError && error.status === 416) return EMPTY_OBJECT;
  throw error;
}

export async function readInParts(
  readRange: RangeReader,
  environment: ArtifactEnvironment,
): Promise<Chunks | undefined> {
  const getNextBuffer = createBufferRing(PART_CONCURRENCY, PART_BYTES);
  // The first response includes the size, so a small object costs one request.
  const firstResponse = await retryOperation(environment, async () => {
    const response = await readRange(0, PART_BYTES - 1);
    if (response === undefined) return undefined;
    const sizeBytes = Number(response.contentRange?.split('/')[1] ?? response.contentLength);
    if (!Number.isInteger(sizeBytes)) throw new StoreError("the store did not return the object's size", false);
    const buffer = sizeBytes < PART_BYTES ? Buffer.allocUnsafe(sizeBytes) : getNextBuffer();
    return { sizeBytes, version: response.version, firstPart: await fillBuffer(buffer, response.body) };
  });
  if (firstResponse === undefined) return undefined;
  const { sizeBytes, version, firstPart } = firstResponse;
  async function readPart(offset: number): Promise<Buffer> {
    if (offset === 0) return firstPart;
    const part = getNextBuffer().subarray(0, sizeBytes - offset);
    return retryOperation(environment, async () => {
      const response = await readRange(offset, offset + part.length - 1, version);
      if (response === undefined) throw new Error('the object was deleted while it was being read');
      return fillBuffer(part, response.body);
    });
  }
  const offsets = Array.from({ length: Math.ceil(sizeBytes / PART_BYTES) }, (_, index) => index * PART_BYTES);
  return mapItemsInOrder(offsets, PART_CONCURRENCY, readPart);
}

async function fillBuffer(part: Buffer, body: Chunks): Promise<Buffer> {
  let offset = 0;
  for await (const chunk of markBodyErrorsRetryable(body)) {
    if (offset + chunk.length > part.length) throw new StoreError('the store ignored the Range header', false);
    offset += chunk.copy(part, offset);
  }
  if (offset < part.length) throw new StoreError(`the store sent ${offset} of ${part.length} bytes`, true);
  return part;
}

export interface MultipartUpload<PartResult> {
  /** `partNumber` starts at 1. */
  putPart(partNumber: number, part: Buffer): Promise<PartResult>;
  complete(results: PartResult[]): Promise<unknown>;
  abort(): Promise<unknown>;
}

export interface UploadTarget<PartResult> {
  putObject(body: Buffer): Promise<unknown>;
  startUpload(): Promise<MultipartUpload<PartResult>>;
}

/** All parts except the last have the same size, which some stores require. */
export async function writeInParts<PartResult>(
  target: UploadTarget<PartResult>,
  content: UploadBody,
  environment: ArtifactEnvironment,
): Promise<void> {
  const fullPartBytes = Math.max(PART_BYTES, Math.ceil(content.maxBytes / MAX_PART_COUNT));
  const partBytes = Math.min(fullPartBytes, content.maxBytes + 1);
  await using parts = splitIntoBlocks(content.read(), createBufferRing(PART_CONCURRENCY, partBytes));
  const firstPart: Buffer = (await parts.next()).value ?? Buffer.alloc(0);
  if (firstPart.length < partBytes) return void (await retryOperation(environment, () => target.putObject(firstPart)));
  const upload = await retryOperation(environment, () => target.startUpload());
  async function* iterateParts(): AsyncGenerator<Buffer> {
    yield firstPart;
    yield* parts;
  }
  function putPart(part: Buffer, index: number): Promise<PartResult> {
    return retryOperation(environment, () => upload.putPart(index + 1, part));
  }
  try {
    const results = await Array.fromAsync(mapItemsInOrder(iterateParts(), PART_CONCURRENCY, putPart));
    await retryOperation(environment, () => upload.complete(results));
  } catch (error) {
    // Orphaned parts are billed, so the upload is aborted. The original error is the one reported.
    await upload.abort().catch(() => undefined);
    throw error;
  }
}
