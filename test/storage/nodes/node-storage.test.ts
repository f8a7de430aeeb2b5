import { brotliCompressSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { readNodes } from '../../../src/storage/nodes/node-storage.ts';

const json = Buffer.from('{"a":{"id":"a"}}');

it.each([
  ['gzip', gzipSync(json)],
  ['brotli', brotliCompressSync(json)],
  ['zstd', zstdCompressSync(json)],
])('reads nodes compressed with %s', async (_, bytes) => {
  expect(await readNodes({ metadata: {}, status: { compressedNodes: bytes.toString('base64') } })).toEqual({
    a: { id: 'a' },
  });
});

it('rejects offloaded nodes if `persistence` is not configured', async () => {
  await expect(readNodes({ metadata: {}, status: { offloadNodeStatusVersion: 'fnv:1' } })).rejects.toThrow(
    '`persistence` is not configured',
  );
});
