// Runs containers without an engine: the host's programs, read-only, in new namespaces with no capabilities.

import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import { addAbortListener } from 'node:events';
import { closeSync, openSync, readFileSync, readlinkSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import path from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { getErrorMessage } from '../../api/errors.ts';
import { SHIM_BUSYBOX } from '../../pod/paths.ts';
import { runProgram, toExitCode } from '../processes.ts';
import { forwardOutput } from './forward-output.ts';
import { HOST_PATH } from './host-files.ts';
import type { ContainerExit, ContainerSpec, RunningContainer, Runtime, Sandbox, SandboxSpec } from './runtime.ts';
import { HOST_IMAGE, type Image, type Mount } from './runtime.ts';
import { buildRoot, createMountPoints } from './sandbox-root.ts';

const OPTIONS_FD = 3;
const STATUS_FD = 4;
const FIRST_MOUNT_FD = 5;
/** Linux's flag for a descriptor that only references a path. Node has no constant for it. */
const O_PATH = 0o10000000;
const ISOLATION_OPTIONS = ['--unshare-all', '--unshare-user', '--share-net', '--cap-drop', 'ALL', '--new-session'];

interface LaunchSpec {
  program: string;
  hostname: string;
  root: string;
  mounts: Mount[];
  spec: ContainerSpec;
}

type SandboxProcess = Omit<RunningContainer, 'exec'>;

function buildOptions({ hostname, root, mounts, spec }: LaunchSpec): string[] {
  const { uid = 0, gid = 0, workingDir = '/' } = spec;
  const environment = [
    ['PATH', HOST_PATH],
    ['HOSTNAME', hostname],
    ['HOME', uid === 0 ? '/root' : '/'],
    ...spec.environment,
  ];
  return [
    ...ISOLATION_OPTIONS,
    ...['--die-with-parent', '--json-status-fd', `${STATUS_FD}`],
    ...['--hostname', hostname, '--uid', `${uid}`, '--gid', `${gid}`, '--chdir', workingDir],
    ...['--bind', root, '/', '--proc', '/proc', '--dev', '/dev'],
    ...mounts.flatMap(({ target, readOnly }, index) => [
      readOnly ? '--ro-bind-fd' : '--bind-fd',
      `${FIRST_MOUNT_FD + index}`,
      target,
    ]),
    ...(spec.readOnlyRoot ? ['--remount-ro', '/'] : []),
    ...environment.flatMap((variable) => ['--setenv', ...variable]),
  ];
}

/** A running step can replace a volume path with a symlink, so the verified file is mounted by descriptor. */
function openSource({ source }: Mount, resources: DisposableStack): number {
  const descriptor = resources.adopt(openSync(source, O_PATH), closeSync);
  if (readlinkSync(`/proc/self/fd/${descriptor}`) !== source) throw new Error('a mount source traverses a symlink');
  return descriptor;
}

/** Converts `errorLine` to a container runtime's format, which `assessPodStatus` parses. */
function describeStartFailure(errorLine: string): string {
  const [, command, cause] = /^bwrap: execvp (.*): ([^:]*)$/.exec(errorLine) ?? [];
  if (cause === undefined) return errorLine;
  if (cause.startsWith('No such')) return `exec: "${command}": executable file not found in the host's $PATH`;
  return `exec: "${command}": ${cause.toLowerCase()}`;
}

/**
 * PID 1 of the sandbox is bubblewrap's init, and leads the command's process group. As under Argo, the whole group is
 * signalled, unless the command is the shim, which signals its children itself.
 */
function terminateCommand(initPid: number, isShim: boolean): void {
  const children = readFileSync(`/proc/${initPid}/task/${initPid}/children`, 'utf8');
  if (!children) process.kill(initPid, 'SIGKILL');
  else process.kill(isShim ? Number.parseInt(children, 10) : -initPid, 'SIGTERM');
}

function launchProcess(launchSpec: LaunchSpec, argv: string[], onOutput: ContainerSpec['onOutput']): SandboxProcess {
  // Options are passed on a pipe, so that `ps` shows no Secret. A NUL in a value would inject another option.
  const options = buildOptions(launchSpec);
  if (options.some((option) => option.includes('\0'))) throw new Error('a variable or path contains a NUL character');
  createMountPoints(launchSpec.root, launchSpec.mounts, launchSpec.spec.workingDir ?? '/');
  using resources = new DisposableStack();
  const sourceDescriptors = launchSpec.mounts.map((mount) => openSource(mount, resources));
  const stdio: StdioOptions = ['ignore', 'pipe', 'pipe', 'pipe', 'pipe', ...sourceDescriptors];
  const args = ['--args', `${OPTIONS_FD}`, '--', ...argv];
  const child = spawn(launchSpec.program, args, { env: {}, detached: true, stdio });
  (child.stdio[OPTIONS_FD] as Writable).on('error', () => {}).end(options.map((option) => `${option}\0`).join(''));
  return monitorProcess(child, argv[0] === SHIM_BUSYBOX, onOutput);
}

function monitorProcess(child: ChildProcess, isShim: boolean, onOutput: ContainerSpec['onOutput']): SandboxProcess {
  let statusOutput = '';
  const getLastErrorLine = forwardOutput(child, onOutput);
  (child.stdio[STATUS_FD] as Readable).setEncoding('utf8').on('data', (text: string) => {
    statusOutput += text;
  });
  const exitPromise = new Promise<ContainerExit>((resolve) => {
    child.on('error', (error) => resolve({ startError: error.message }));
    child.on('close', (code, signal) => {
      // Bubblewrap reports an exit code only if the command started, and otherwise exits with 1.
      if (code !== 1 || statusOutput.includes('"exit-code"')) resolve({ exitCode: toExitCode(code, signal) });
      else resolve({ startError: describeStartFailure(getLastErrorLine()) });
    });
  });
  function sendSignal(name: 'SIGTERM' | 'SIGKILL'): void {
    if (child.exitCode !== null || child.signalCode !== null) return;
    // A sandbox that is still initializing would outlive its parent, so the signal targets its PID 1.
    const initPid = Number(/"child-pid": (\d+)/.exec(statusOutput)?.[1]);
    try {
      if (!initPid) child.stdio[STATUS_FD]?.once('data', () => sendSignal(name));
      else if (name === 'SIGTERM') terminateCommand(initPid, isShim);
      else process.kill(initPid, name);
    } catch {
      // The process has already exited.
    }
  }
  return { exited: exitPromise, sendSignal };
}

function openSandbox(program: string, { hostname, directory }: SandboxSpec): Sandbox {
  async function startContainer(spec: ContainerSpec): Promise<RunningContainer> {
    const root = path.join(directory, 'roots', spec.name);
    const launchSpec = { program, hostname, root, mounts: buildRoot(root, hostname, spec), spec };
    async function execCommand(argv: string[], abortSignal: AbortSignal): Promise<boolean> {
      const command = launchProcess(launchSpec, argv, () => {});
      using _listener = addAbortListener(abortSignal, () => command.sendSignal('SIGKILL'));
      const exit = await command.exited;
      return 'exitCode' in exit && exit.exitCode === 0;
    }
    return { ...launchProcess(launchSpec, spec.argv, spec.onOutput), exec: execCommand };
  }
  return { ip: '127.0.0.1', start: startContainer, close: async (): Promise<void> => {} };
}

async function removeDirectory(directory: string): Promise<void> {
  try {
    await rm(directory, { recursive: true, force: true });
  } catch {
    await runProgram('chmod', ['-R', 'u+rwX', directory]);
    await rm(directory, { recursive: true, force: true });
  }
}

/** Throws with bubblewrap's error unless a probe container runs. The probe uses `scratchDirectory`. */
export async function openBubblewrap(program: string, scratchDirectory: string): Promise<Runtime> {
  const directory = await realpath(await mkdtemp(path.join(scratchDirectory, 'probe-')));
  try {
    const probe = await openSandbox(program, { hostname: 'probe', directory, sharesProcesses: false }).start({
      name: 'probe',
      image: HOST_IMAGE,
      argv: ['true'],
      environment: new Map(),
      mounts: [],
      readOnlyRoot: false,
      onOutput: (): void => {},
    });
    const exit = await probe.exited;
    if ('startError' in exit) throw new Error(exit.startError);
  } catch (error) {
    throw new Error(`bubblewrap cannot create a sandbox: ${getErrorMessage(error)}`);
  } finally {
    await removeDirectory(directory);
  }
  return {
    description: "in a bubblewrap sandbox on this machine's programs, not in their images",
    usesImages: false,
    getImage: async (): Promise<Image> => HOST_IMAGE,
    openSandbox: async (spec: SandboxSpec): Promise<Sandbox> => openSandbox(program, spec),
    removeDirectory,
    close: async (): Promise<void> => {},
  };
}
