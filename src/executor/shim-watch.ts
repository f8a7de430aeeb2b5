// Monitors the shims in the user's containers, through the files that shim.sh documents.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Polling avoids inotify instances, which are limited per node. It delays a step by at most 1% of its duration. */
const POLL_DELAY_RATIO = 0.01;
const MIN_POLL_MS = 5;
const MAX_POLL_MS = 250;
/** After a container set member fails, its dependents have this long to report it before all members are stopped. */
const SET_FAILURE_DELAY_MS = 1000;
/** After a pod stop or a member failure, the time to wait for a container that has not started. */
const START_TIMEOUT_MS = 1000;

type ShimState = 'unstarted' | 'running' | 'succeeded' | 'failed';

/** Returns a function that reads the current state of the shim that owns `directory`. */
function createShimMonitor(directory: string): () => ShimState {
  const [pipeFile, exitCodeFile] = [path.join(directory, 'alive'), path.join(directory, 'exitcode')];
  let pipeDescriptor: number | undefined;
  /** A killed shim, such as by the OOM killer, writes no exit code, but its end of the pipe is closed. */
  function readPipeState(): ShimState {
    if (pipeDescriptor === undefined && !fs.existsSync(pipeFile)) return 'unstarted';
    pipeDescriptor ??= fs.openSync(pipeFile, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    try {
      return fs.readSync(pipeDescriptor, Buffer.alloc(1)) === 0 ? 'failed' : 'running';
    } catch {
      return 'running';
    }
  }
  return (): ShimState => {
    // The pipe is checked first, so that a shim that exits between the two checks is not reported as killed.
    const pipeState = readPipeState();
    const exitCode = fs.existsSync(exitCodeFile) ? fs.readFileSync(exitCodeFile, 'utf8') : '';
    if (exitCode === '') return pipeState;
    return Number(exitCode) === 0 ? 'succeeded' : 'failed';
  };
}

function stopOtherContainers(runDir: string): void {
  fs.mkdirSync(path.join(runDir, 'stop'), { recursive: true });
}

/** Resolves when the containers in `names` have exited, and signals the sidecars to stop. */
export async function waitForContainers(runDir: string, names: string[], stopSignal: AbortSignal): Promise<void> {
  const monitors = names.map((name) => createShimMonitor(path.join(runDir, 'ctr', name)));
  const startedAtMs = performance.now();
  let failedAtMs: number | undefined;
  let stoppedAtMs: number | undefined;
  for (;;) {
    const nowMs = performance.now();
    const states = monitors.map((readState) => readState());
    if (states.includes('failed')) failedAtMs ??= nowMs;
    if (stopSignal.aborted || failedAtMs !== undefined) stoppedAtMs ??= nowMs;
    const isStartPending = states.includes('unstarted') && nowMs - (stoppedAtMs ?? nowMs) < START_TIMEOUT_MS;
    if (!states.includes('running') && !isStartPending) return stopOtherContainers(runDir);
    if (nowMs - (failedAtMs ?? nowMs) > SET_FAILURE_DELAY_MS) stopOtherContainers(runDir);
    await sleep(Math.min(MAX_POLL_MS, Math.max(MIN_POLL_MS, (nowMs - startedAtMs) * POLL_DELAY_RATIO)));
  }
}
