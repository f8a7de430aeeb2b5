// Local files that are used as artifacts in a local run.
import { cp } from 'node:fs/promises';
import path from 'node:path';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { LOCAL_REPOSITORY } from '../../artifacts/local-repository.ts';
import type { RunDirectory } from '../../local/run-directory.ts';

export interface ArtifactFile {
  /** The path of a file or a directory. */
  source: string;
  key: string;
  /** Defaults to the bucket of `LOCAL_REPOSITORY`. */
  bucket?: string;
}

/** `key` and `bucket` may come from an untrusted history file, so `..` in either cannot escape its directory. */
export function getLocalArtifactPath({ artifacts }: RunDirectory, key: string, bucket?: string): string {
  return path.join(artifacts, path.resolve('/', bucket ?? LOCAL_REPOSITORY.s3?.bucket ?? ''), path.resolve('/', key));
}

export async function copyArtifactFiles(runDirectory: RunDirectory, files: ArtifactFile[]): Promise<void> {
  for (const { source, key, bucket } of files) {
    const destination = getLocalArtifactPath(runDirectory, key, bucket);
    await cp(source, destination, { recursive: true, dereference: true }).catch((error: unknown) => {
      throw new UserError(`cannot copy the artifact ${source}: ${getErrorMessage(error)}`);
    });
  }
}
