// Checks each prerequisite of `tiphys run` with the code that it uses, so a missing program is installed in the cache.
import { mkdtempDisposable, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { discardRun } from '../../client/local/create-run.ts';
import type { NoticeHandler } from '../../local/programs.ts';
import { createRunDirectory } from '../../local/run-directory.ts';
import { chooseRuntime, type RuntimeChoice } from '../../local/runtimes/choose-runtime.ts';
import { findStaticBusybox } from '../../local/static-busybox.ts';
import { startTemporalServer } from '../../local/temporal/server.ts';
import { type CheckResult, type ProbeResult, runCheck } from './check.ts';

const RUNTIME_HINT =
  'Podman and bubblewrap need user namespaces: check `sysctl user.max_user_namespaces kernel.apparmor_restrict_unprivileged_userns`.';
const BUSYBOX_HINT = 'Steps with outputs need it: `sudo apt install busybox-static`.';

async function probeRunDirectory(): Promise<string> {
  const directory = createRunDirectory();
  await discardRun(directory);
  return `runs are stored in ${path.dirname(directory.root)}`;
}

async function probeTemporalServer(onNotice: NoticeHandler): Promise<string> {
  await (await startTemporalServer({ onNotice })).stop();
  return 'a server starts on loopback';
}

async function probeRuntime(choice: RuntimeChoice, onNotice: NoticeHandler): Promise<ProbeResult> {
  await using temporaryDirectory = await mkdtempDisposable(path.join(tmpdir(), 'tiphys-doctor-'));
  const scratchDirectory = await realpath(temporaryDirectory.path);
  const { signal } = new AbortController();
  const { runtime, skipReasons } = await chooseRuntime({ choice, images: [], scratchDirectory, onNotice, signal });
  await runtime.removeDirectory(scratchDirectory);
  await runtime.close();
  const detail = `steps run ${runtime.description}`;
  if (runtime.usesImages || skipReasons.length === 0) return detail;
  return { verdict: 'warning', detail, advice: `To use images, set up Docker or Podman: ${skipReasons.join('; ')}.` };
}

export function checkMachine(runtime: RuntimeChoice, onNotice: NoticeHandler): Promise<CheckResult[]> {
  return Promise.all([
    runCheck('Run directories', 'Set XDG_STATE_HOME to a writable directory.', probeRunDirectory),
    runCheck('Local Temporal', 'Put a working `temporal` command on PATH.', () => probeTemporalServer(onNotice)),
    runCheck('Local runtime', RUNTIME_HINT, () => probeRuntime(runtime, onNotice)),
    runCheck('Static busybox', BUSYBOX_HINT, () => findStaticBusybox(onNotice)),
  ]);
}
