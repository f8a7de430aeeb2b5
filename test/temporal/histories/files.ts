import { readFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { expect } from 'vitest';
import { EncryptionCodec } from '../../../src/temporal/codec/encryption-codec.ts';

/** Encrypts only the recorded histories. */
export const TEST_KEY = { id: 'test', key: Buffer.alloc(32, 'test') };
export const TEST_KEYS = { getCurrentKey: () => TEST_KEY, findKey: async () => TEST_KEY.key };

/** The histories of version 0.1.0 are in this directory, and are never recorded again. */
export type HistoryVersion = '0.1.0' | 'current';

export function getHistoryPath(version: HistoryVersion, name: string): string {
  return path.join(import.meta.dirname, version === 'current' ? version : '', `${name}.json.gz`);
}

export function readHistory(version: HistoryVersion, name: string) {
  return historyFromJSON(JSON.parse(gunzipSync(readFileSync(getHistoryPath(version, name))).toString()));
}

export function buildReplayOptions(codePath: string) {
  const codec = new EncryptionCodec(TEST_KEYS, (cause) => expect.fail(cause));
  return { workflowBundle: { codePath }, dataConverter: { payloadCodecs: [codec] } };
}
