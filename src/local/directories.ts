import { homedir } from 'node:os';
import path from 'node:path';

/** Contains the local runs. */
export function getStateDirectory(): string {
  return path.resolve(process.env.XDG_STATE_HOME || path.join(homedir(), '.local/state'), 'tiphys');
}

/** Contains the programs that Tiphys installs. */
export function getCacheDirectory(): string {
  return path.resolve(process.env.XDG_CACHE_HOME || path.join(homedir(), '.cache'), 'tiphys');
}
