// Byte streams that reuse their buffers, so that memory use is constant and large copies allocate no new pages.

import { closeSync, openSync, readSync } from 'node:fs';
import { Readable } from 'node:stream';

export const MEBIBYTE = 1024 * 1024;

/** A chunk is valid only until the next one is requested, because its buffer may be reused. */
export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

/** The body of an upload. */
export interface UploadBody {
  /** A close upper bound on the size, which is unknown before compression. */
  maxBytes: number;
  /** Set if `maxBytes` is the exact size. */
  isSizeExact?: true;
  /** Each call starts at offset 0. */
  read(): Chunks;
}

/** Reads exactly `sizeBytes` bytes from `startOffset`, reusing `readBuffer` for each chunk. */
export function* readFileChunks(
  path: string,
  sizeBytes: number,
  { readBuffer, startOffset = 0 }: { readBuffer?: Buffer; startOffset?: number } = {},
): Generator<Buffer> {
  const buffer = readBuffer ?? Buffer.allocUnsafe(Math.min(sizeBytes, MEBIBYTE));
  const descriptor = openSync(path, 'r');
  try {
    for (let offset = 0; offset < sizeBytes;) {
      const length = readSync(descriptor, buffer, 0, Math.min(sizeBytes - offset, buffer.length), startOffset + offset);
      if (length === 0) throw new Error(`${path} was truncated while it was being read`);
      offset += length;
      yield buffer.subarray(0, length);
    }
  } finally {
    closeSync(descriptor);
  }
}

export function createFileContent(path: string, sizeBytes: number): UploadBody {
  return { maxBytes: sizeBytes, isSizeExact: true, read: (): Chunks => readFileChunks(path, sizeBytes) };
}

export function createBufferContent(bytes: Buffer): UploadBody {
  return { maxBytes: bytes.length, isSizeExact: true, read: (): Buffer[] => [bytes] };
}

/** For a consumer that retains chunks, as Node's streams do. */
export async function* copyChunks(chunks: Chunks): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) yield Buffer.from(chunk);
}

export function toReadable(chunks: Chunks): Readable {
  return Readable.from(copyChunks(chunks), { objectMode: false });
}

/** Returns a function that cycles through `count` lazily allocated buffers. */
export function createBufferRing(count: number, sizeBytes: number): () => Buffer {
  const buffers = new Map<number, Buffer>();
  let requestCount = 0;
  return (): Buffer => buffers.getOrInsertComputed(requestCount++ % count, () => Buffer.allocUnsafe(sizeBytes));
}

/** Copies `chunks` into buffers from `getNextBuffer`. Only the last block may be partial, and none is empty. */
export async function* splitIntoBlocks(chunks: Chunks, getNextBuffer: () => Buffer): AsyncGenerator<Buffer> {
  let block: Buffer | undefined;
  let filledBytes = 0;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length;) {
      block ??= getNextBuffer();
      const copiedBytes = chunk.copy(block, filledBytes, offset);
      offset += copiedBytes;
      filledBytes += copiedBytes;
      if (filledBytes === block.length) {
        yield block;
        block = undefined;
        filledBytes = 0;
      }
    }
  }
  if (block !== undefined) yield block.subarray(0, filledBytes);
}

/**
 * Maps up to `concurrency` items concurrently and yields the results in order. Item N is read only after result
 * N - `concurrency` is consumed, so a ring of `concurrency` buffers suffices. Awaits all pending calls on exit.
 */
export async function* mapItemsInOrder<Item, Result>(
  items: AsyncIterable<Item> | Iterable<Item>,
  concurrency: number,
  mapItem: (item: Item, index: number) => Promise<Result>,
): AsyncGenerator<Result> {
  const pendingResults: Promise<Result>[] = [];
  let index = 0;
  try {
    for await (const item of items) {
      const result = mapItem(item, index++);
      // A rejection is thrown later, when this result is awaited.
      result.catch(() => undefined);
      pendingResults.push(result);
      const oldestResult = pendingResults.length === concurrency ? pendingResults.shift() : undefined;
      if (oldestResult) yield await oldestResult;
    }
    for (let oldestResult = pendingResults.shift(); oldestResult; oldestResult = pendingResults.shift())
      yield await oldestResult;
  } finally {
    await Promise.allSettled(pendingResults);
  }
}

/** Returns `head`, at least the first `minBytes` bytes unless the stream is shorter, and the complete stream. */
export async function peekChunks(chunks: Chunks, minBytes: number): Promise<{ head: Buffer; chunks: Chunks }> {
  const iterator = (async function* (): AsyncGenerator<Buffer> {
    yield* chunks;
  })();
  let head: Buffer = Buffer.alloc(0);
  while (head.length < minBytes) {
    const { done, value } = await iterator.next();
    if (done) break;
    head = head.length === 0 && value.length >= minBytes ? value : Buffer.concat([head, value]);
  }
  async function* replayChunks(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* iterator;
    } finally {
      await iterator.return(undefined);
    }
  }
  return { head, chunks: replayChunks() };
}
