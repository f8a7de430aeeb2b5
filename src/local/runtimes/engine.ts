// Runs containers from their images, through the CLI that Docker and Podman have in common.

import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RUN_LABEL } from '../../api/labels.ts';
import { isWithin } from '../../pod/paths.ts';
import { runProgram, toExitCode } from '../processes.ts';
import { splitEnvironment } from './engine-environment.ts';
import { inspectImage } from './engine-images.ts';
import { forwardOutput } from './forward-output.ts';
import { getSupportMounts, HOST_PATH, layerMounts, mountExistingPaths, PROGRAM_DIRECTORIES } from './host-files.ts';
import type {
  ContainerExit,
  ContainerSpec,
  Mount,
  RunningContainer,
  Runtime,
  Sandbox,
  SandboxSpec,
} from './runtime.ts';

export type EngineName = 'docker' | 'podman';

/** The base image for containers that mount the host's programs. */
const EMPTY_IMAGE = 'localhost/tiphys-empty:1';
const EMPTY_TAR_BYTES = 1024;
const START_POLL_MS = 20;
const PAUSE_COMMAND = ['/bin/sh', '-c', 'while :; do sleep 100000; done'];
/**
 * Waits for EOF on stdin, which occurs on any exit of this process, and then removes the run's containers and network.
 * It loops, since Podman does not remove a pause container while other containers use its network.
 */
const CLEANUP_SCRIPT = `read -r _
for _ in 1 2 3 4; do
  ids=$("$1" ps --all --quiet --filter "label=${RUN_LABEL}=$2")
  [ -n "$ids" ] || break
  "$1" rm --force --volumes $ids
done
"$1" network rm "$2"`;

interface Engine {
  program: EngineName;
  /** The name of the run's network, and the label of its containers. */
  id: string;
  /** Applied to every container. */
  options: string[];
}

/** Podman requests ulimits above its own, which a nested or restricted host rejects. */
function buildUlimitOptions(): string[] {
  const limits = readFileSync('/proc/self/limits', 'utf8');
  const getHardLimit = (name: string): number =>
    Number(new RegExp(`${name} +\\S+ +(\\d+)`).exec(limits)?.[1] ?? Infinity);
  const maxProcesses = Math.min(getHardLimit('processes'), Number(readFileSync('/proc/sys/kernel/pid_max', 'utf8')));
  const maxOpenFiles = getHardLimit('open files');
  return [`--ulimit=nofile=${maxOpenFiles}:${maxOpenFiles}`, `--ulimit=nproc=${maxProcesses}:${maxProcesses}`];
}

function formatVolumeOption({ source, target, readOnly }: Mount): string {
  if (`${source}${target}`.includes(':')) throw new Error(`cannot mount ${target}: the path contains ":"`);
  return `--volume=${source}:${target}${readOnly ? ':ro' : ''}`;
}

/** Returns the trailing arguments of a `create` or `run` command. */
function buildContainerArguments(imageId: string | undefined, mounts: Mount[], [program, ...args]: string[]): string[] {
  const hostMounts = imageId ? [] : [...mountExistingPaths(PROGRAM_DIRECTORIES), ...getSupportMounts()];
  const volumeOptions = layerMounts(hostMounts, mounts).map(formatVolumeOption);
  return [...volumeOptions, `--entrypoint=${program}`, '--', imageId ?? EMPTY_IMAGE, ...args];
}

async function createContainer(
  engine: Engine,
  options: string[],
  directory: string,
  spec: ContainerSpec,
): Promise<string> {
  const environment = new Map([...(spec.image.id ? [] : [['PATH', HOST_PATH] as const]), ...spec.environment]);
  const { envFileContent, inherited } = splitEnvironment(environment);
  const file = path.join(directory, `${spec.name}.env`);
  await writeFile(file, envFileContent, { mode: 0o600 });
  const args = [
    ...['create', ...engine.options, ...options, `--env-file=${file}`],
    ...Object.keys(inherited).map((name) => `--env=${name}`),
    ...(spec.workingDir ? [`--workdir=${spec.workingDir}`] : []),
    ...(spec.uid === undefined ? [] : [`--user=${spec.uid}:${spec.gid ?? 0}`]),
    ...(spec.readOnlyRoot ? ['--read-only'] : []),
    ...buildContainerArguments(spec.image.id, spec.mounts, spec.argv),
  ];
  return (await runProgram(engine.program, args, { env: { ...process.env, ...inherited } })).trim();
}

/** Unlike Docker and a kubelet, Podman does not create `workingDir`. Copies it into its deepest existing ancestor. */
async function createWorkingDir(id: string, workingDir: string, podDirectory: string): Promise<void> {
  for (let parent = workingDir; ; parent = path.dirname(parent)) {
    const sourceDirectory = await mkdtemp(path.join(podDirectory, 'working-'));
    await mkdir(path.join(sourceDirectory, path.relative(parent, workingDir)), { recursive: true });
    await chmod(sourceDirectory, 0o755);
    try {
      await runProgram('podman', ['cp', `${sourceDirectory}/.`, `${id}:${parent}`]);
      return;
    } catch (error) {
      if (parent === '/') throw error;
    }
  }
}

function startAttached({ program }: Engine, id: string, onOutput: ContainerSpec['onOutput']): RunningContainer {
  const client = spawn(program, ['start', '--attach', id], { detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const getLastErrorLine = forwardOutput(client, onOutput);
  let hasExited = false;
  async function hasStarted(): Promise<boolean> {
    const startedAt = await runProgram(program, ['container', 'inspect', '--format={{.State.StartedAt}}', id]);
    return !startedAt.startsWith('0001');
  }
  async function waitForExit(): Promise<ContainerExit> {
    const [code, signal] = await once(client, 'close');
    hasExited = true;
    if (code === 0 || (await hasStarted())) return { exitCode: toExitCode(code, signal) };
    return { startError: getLastErrorLine() };
  }
  /** The engine rejects commands for a container that is still starting. */
  async function runAfterStart(args: string[], signal?: AbortSignal): Promise<boolean> {
    try {
      while (!hasExited && !(await hasStarted())) await sleep(START_POLL_MS);
      await runProgram(program, args, { signal });
      return true;
    } catch {
      return false;
    }
  }
  return {
    exited: waitForExit().catch((error: Error) => ({ startError: error.message })),
    sendSignal: (name: string): void => void runAfterStart(['kill', `--signal=${name}`, id]),
    exec: (argv: string[], signal: AbortSignal): Promise<boolean> => runAfterStart(['exec', id, ...argv], signal),
  };
}

/** As on a cluster, a pause container holds the network namespace that the pod's containers share. */
async function openSandbox(engine: Engine, { hostname, directory, sharesProcesses }: SandboxSpec): Promise<Sandbox> {
  const { program } = engine;
  const runOutput = await runProgram(program, [
    ...['run', '--detach', ...engine.options, `--network=${engine.id}`, `--hostname=${hostname}`],
    ...buildContainerArguments(undefined, [], PAUSE_COMMAND),
  ]);
  const pauseId = runOutput.trim();
  const format = '--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}';
  const ip = (await runProgram(program, ['container', 'inspect', format, pauseId])).trim();
  const namespaceOptions = [`--network=container:${pauseId}`];
  if (sharesProcesses) namespaceOptions.push(`--pid=container:${pauseId}`);
  const containerIds: string[] = [];
  return {
    ip,
    async start(spec: ContainerSpec): Promise<RunningContainer> {
      const id = await createContainer(engine, namespaceOptions, directory, spec);
      containerIds.push(id);
      const { workingDir, mounts } = spec;
      if (program === 'podman' && workingDir && !mounts.some(({ target }) => isWithin(target, workingDir))) {
        await createWorkingDir(id, workingDir, directory);
      }
      return startAttached(engine, id, spec.onOutput);
    },
    async close(): Promise<void> {
      if (containerIds.length > 0) await runProgram(program, ['rm', '--force', '--volumes', ...containerIds]);
      await runProgram(program, ['rm', '--force', pauseId]);
    },
  };
}

function runHostProgram({ program, options, id }: Engine, mounts: Mount[], argv: string[]): Promise<string> {
  const containerArguments = buildContainerArguments(undefined, mounts, argv);
  return runProgram(program, ['run', '--rm', ...options, `--network=${id}`, ...containerArguments]);
}

/** Files that a container created may belong to another user. */
async function removeDirectory(engine: Engine, directory: string): Promise<void> {
  try {
    await rm(directory, { recursive: true, force: true });
  } catch {
    const mount = { source: directory, target: '/directory', readOnly: false };
    await runHostProgram(engine, [mount], ['/usr/bin/find', mount.target, '-mindepth', '1', '-delete']);
    await rm(directory, { recursive: true, force: true });
  }
}

async function importEmptyImage(program: EngineName, scratchDirectory: string): Promise<void> {
  const archive = path.join(scratchDirectory, 'empty.tar');
  await writeFile(archive, Buffer.alloc(EMPTY_TAR_BYTES));
  await runProgram(program, ['import', archive, EMPTY_IMAGE]);
}

/** Throws with the engine's error unless a probe container runs. */
export async function openEngine(
  program: EngineName,
  getImage: Runtime['getImage'],
  scratchDirectory: string,
): Promise<Runtime> {
  const id = `tiphys-${randomUUID()}`;
  const options = ['--pull=never', `--label=${RUN_LABEL}=${id}`, '--stop-timeout=0', '--security-opt=label=disable'];
  const engine = { program, id, options: [...options, ...(program === 'podman' ? buildUlimitOptions() : [])] };
  const cleanupProcess = spawn('/bin/sh', ['-c', CLEANUP_SCRIPT, 'sh', program, id], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const cleanupExit = once(cleanupProcess, 'exit');
  async function closeRuntime(): Promise<void> {
    cleanupProcess.stdin.destroy();
    await cleanupExit;
  }
  try {
    await inspectImage(program, EMPTY_IMAGE).catch(() => importEmptyImage(program, scratchDirectory));
    await runProgram(program, ['network', 'create', id]);
    await runHostProgram(engine, [], ['/bin/true']);
  } catch (error) {
    await closeRuntime();
    throw error;
  }
  return {
    description: `in their images on ${program}`,
    usesImages: true,
    getImage,
    openSandbox: (spec: SandboxSpec): Promise<Sandbox> => openSandbox(engine, spec),
    removeDirectory: (directory: string): Promise<void> => removeDirectory(engine, directory),
    close: closeRuntime,
  };
}
