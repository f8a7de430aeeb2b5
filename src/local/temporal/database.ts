import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { getErrorMessage, UserError } from '../../api/errors.ts';

/** The server creates its tables one at a time, and inserts the first namespace last. */
async function isInitialized(databaseFile: string): Promise<boolean> {
  const { DatabaseSync } = await import('node:sqlite');
  try {
    using database = new DatabaseSync(databaseFile);
    const hasRow = (query: string): boolean => database.prepare(query).get() !== undefined;
    return hasRow("SELECT 1 FROM sqlite_schema WHERE name = 'namespaces'") && hasRow('SELECT 1 FROM namespaces');
  } catch (cause) {
    throw new UserError(`cannot open Temporal's database ${databaseFile}: ${getErrorMessage(cause)}`, { cause });
  }
}

/** The server creates its schema only if the file is absent, so it cannot start on a partially created database. */
export async function removeUninitializedDatabase(databaseFile: string): Promise<void> {
  if (!existsSync(databaseFile) || (await isInitialized(databaseFile))) return;
  for (const suffix of ['-wal', '-shm', '']) await rm(databaseFile + suffix, { force: true });
}
