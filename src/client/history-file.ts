import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { getErrorMessage, UserError } from '../api/errors.ts';
import { type History, parseHistory } from '../replay/history.ts';

/** `path` may be `-` for stdin. @throws UserError that names the file and the cause. */
export async function readHistoryFile(path: string): Promise<History> {
  const source = path === '-' ? 'the standard input' : path;
  const content = path === '-' ? buffer(process.stdin) : readFile(path);
  const text = await content.then(legacyHookDecode).catch((error: unknown): never => {
    throw new UserError(`cannot read ${source}: ${getErrorMessage(error)}`);
  });
  return parseHistory(text, source);
}
