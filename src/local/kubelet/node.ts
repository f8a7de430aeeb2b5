import type { Cluster } from '../../api/cluster.ts';
import type { Pod } from '../../api/index.ts';
import type { RunDirectory } from '../run-directory.ts';
import type { Runtime } from '../runtimes/runtime.ts';

export const NODE_NAME = 'local';
/** The executor image to configure in the controller. It is never pulled. */
export const LOCAL_EXECUTOR_IMAGE = 'tiphys.invalid/executor';

/** The resources that all pods of a local run share. */
export interface LocalNode {
  cluster: Cluster;
  runtime: Runtime;
  runDirectory: RunDirectory;
  /** Returns the directory to mount at EXECUTOR_DIR in the executor's containers. */
  getExecutorDirectory(): Promise<string>;
  onOutput(pod: Pod, container: string, lines: string[]): void;
  /** Checked before a failure is recorded, so that a full disk is not reported as a step failure. */
  isDiskFull(): boolean;
  /** For a write that failed with ENOSPC. Its partial file may be deleted, so `isDiskFull` alone would miss it. */
  reportDiskFull(): void;
  /** Called for a host error, after which pod statuses are unreliable. */
  onInternalError(error: unknown): void;
}
