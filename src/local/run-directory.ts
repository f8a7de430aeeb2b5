// All state of one local run, in a directory that only its owner can access.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { getErrorMessage, UserError } from '../api/errors.ts';
import { getStateDirectory } from './directories.ts';

export interface RunDirectory {
  root: string;
  /** The options that the run was started with, for `tiphys attach`. */
  options: string;
  temporalDatabase: string;
  objects: string;
  /** `POD/CONTAINER.log` */
  logs: string;
  /** The output of a background process. */
  output: string;
  /** `BUCKET/KEY` */
  artifacts: string;
  /** One subdirectory per PersistentVolumeClaim. */
  claims: string;
  /** The temporary files of running pods. */
  scratch: string;
}

export function resolveRunDirectory(root: string): RunDirectory {
  return {
    root,
    options: path.join(root, 'options.json'),
    temporalDatabase: path.join(root, 'temporal.db'),
    objects: path.join(root, 'objects'),
    logs: path.join(root, 'logs'),
    output: path.join(root, 'output.log'),
    artifacts: path.join(root, 'artifacts'),
    claims: path.join(root, 'claims'),
    scratch: path.join(root, 'scratch'),
  };
}

export function getLogFilePath({ logs }: RunDirectory, podName: string, container: string): string {
  return path.join(logs, podName, `${container}.log`);
}

function getRunsDirectory(): string {
  return path.join(getStateDirectory(), 'runs');
}

/** Yields the newest run first, and checks each directory lazily. */
export function* listRunDirectories(): Generator<RunDirectory> {
  if (!existsSync(getRunsDirectory())) return;
  const runsDirectory = realpathSync(getRunsDirectory());
  for (const name of readdirSync(runsDirectory).sort().reverse()) {
    const directory = resolveRunDirectory(path.join(runsDirectory, name));
    if (existsSync(directory.options)) yield directory;
  }
}

/** Directory names sort by start time. */
export function createRunDirectory(): RunDirectory {
  const runsDirectory = getRunsDirectory();
  const timestamp = new Date().toISOString().replace(/[-:Z]/g, '');
  try {
    mkdirSync(runsDirectory, { recursive: true, mode: 0o700 });
    return resolveRunDirectory(mkdtempSync(path.join(realpathSync(runsDirectory), `${timestamp}-`)));
  } catch (error) {
    throw new UserError(`cannot create the run directory (set XDG_STATE_HOME to move it): ${getErrorMessage(error)}`);
  }
}
