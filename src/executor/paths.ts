import { readFile } from 'node:fs/promises';
import path from 'node:path';
import type { SecretKeySelector } from '../api/index.ts';
import type { ArtifactEnvironment } from '../artifacts/index.ts';
import { LOCAL_STORE_VARIABLE } from '../pod/executor-contract.ts';
import { INPUT_DATA_DIR, MAIN_MOUNTS_DIR, RUN_DIR, SECRETS_DIR, STAGING_DIR } from '../pod/paths.ts';

export interface ExecutorPaths {
  installDir: string;
  runDir: string;
  stagingDir: string;
  inputDir: string;
  secretsDir: string;
  mainMountsDir: string;
  terminationLog: string;
}

/** Prefixes each of the pod's standard paths with `root`. */
export function resolveExecutorPaths(root: string, installDir: string): ExecutorPaths {
  return {
    installDir,
    runDir: path.join(root, RUN_DIR),
    stagingDir: path.join(root, STAGING_DIR),
    inputDir: path.join(root, INPUT_DATA_DIR),
    secretsDir: path.join(root, SECRETS_DIR),
    mainMountsDir: path.join(root, MAIN_MOUNTS_DIR),
    terminationLog: path.join(root, '/dev/termination-log'),
  };
}

export function createArtifactEnvironment(paths: ExecutorPaths): ArtifactEnvironment {
  return {
    localStoreDirectory: process.env[LOCAL_STORE_VARIABLE],
    async readSecret({ name = '', key }: SecretKeySelector): Promise<string> {
      try {
        return await readFile(path.join(paths.secretsDir, name, key), 'utf8');
      } catch (cause) {
        throw new Error(
          `cannot read the key "${key}" of the Secret "${name}": verify that the Secret and the key exist`,
          { cause },
        );
      }
    },
  };
}
