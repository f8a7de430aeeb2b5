// Files written to the staging volume before a command starts: a script's source, and oversized arguments.
import { UserError } from '../../api/errors.ts';
import type { Container } from '../../api/index.ts';
import { listContainers } from '../containers.ts';
import { MAIN_CONTAINER, SCRIPT_VARIABLE, WAIT_CONTAINER } from '../executor-contract.ts';
import { STAGING_DIR } from '../paths.ts';
import { addEnvVars, addMounts, addVolume, type PodBuildState, requireContainer } from './build-state.ts';
import { canInstallShimByHook } from './executor-containers.ts';

export const STAGING_MOUNT = { name: 'argo-staging', mountPath: STAGING_DIR };
const SCRIPT_FILE = 'script';
/** Linux's limit on one argument or `NAME=value` string, including its terminating NUL. */
const MAX_EXEC_STRING_BYTES = 128 * 1024;
/** Its base64 must fit in one environment variable. */
const MAX_HOOK_SCRIPT_BYTES = 95 * 1024;

function hasAtLeastBytes(text: string, byteCount: number): boolean {
  // A UTF-16 code unit takes one to three bytes of UTF-8.
  if (text.length >= byteCount || text.length * 3 < byteCount) return text.length >= byteCount;
  return new TextEncoder().encode(text).length >= byteCount;
}

function stageFile(state: PodBuildState, name: string, text: string): string {
  state.stagedFiles[name] = text;
  addVolume(state, { name: STAGING_MOUNT.name, emptyDir: {} });
  return `${STAGING_DIR}/${name}`;
}

export function stageScript(state: PodBuildState): void {
  const source = state.request.template.script?.source;
  if (!source) return;
  const main = requireContainer(state, MAIN_CONTAINER);
  main.args = [...(main.args ?? []), stageFile(state, SCRIPT_FILE, source)];
  addMounts(main, STAGING_MOUNT);
}

/** Otherwise `execve` would fail with an error that does not name the oversized value. */
function assertExecutable({ name, command = [], env = [] }: Container): void {
  const strings = [
    ...command.map((text, index) => ({ label: `command[${index}]`, text })),
    ...env.map(({ name, value }) => ({ label: `the environment variable ${name}`, text: `${name}=${value}` })),
  ];
  const oversizedEntry = strings.find(({ text }) => hasAtLeastBytes(text, MAX_EXEC_STRING_BYTES));
  if (!oversizedEntry) return;
  throw new UserError(
    `${oversizedEntry.label} of container "${name}" exceeds Linux's limit of 128 KiB for one string: ` +
      "pass the value in args, in a script's source or as a raw input artifact",
  );
}

/** Replaces each oversized argument with `@FILE`. */
export function stageLongArguments(state: PodBuildState): void {
  for (const container of listContainers(state.spec)) {
    assertExecutable(container);
    container.args = container.args?.map((argument, index) => {
      if (!hasAtLeastBytes(argument, MAX_EXEC_STRING_BYTES)) return argument;
      addMounts(container, STAGING_MOUNT);
      return `@${stageFile(state, `${container.name}-arg-${index}.txt`, argument)}`;
    });
  }
}

/** Returns true if the hook that installs the shim can write all staged files, which saves an init container. */
export function canStageByHook({ stagedFiles, inputArtifacts }: PodBuildState): boolean {
  const { [SCRIPT_FILE]: source, ...otherFiles } = stagedFiles;
  if (source === undefined || Object.keys(otherFiles).length + inputArtifacts.length > 0) return false;
  return !hasAtLeastBytes(source, MAX_HOOK_SCRIPT_BYTES);
}

/** The source is in `wait`'s environment and not in an annotation, which log shippers copy into every log record. */
export function stageScriptByHook(state: PodBuildState): void {
  if (!state.usesShim || !canStageByHook(state) || !canInstallShimByHook(state)) return;
  const wait = requireContainer(state, WAIT_CONTAINER);
  const value = new TextEncoder().encode(state.stagedFiles[SCRIPT_FILE]).toBase64();
  addEnvVars(wait, { name: SCRIPT_VARIABLE, value });
  addMounts(wait, STAGING_MOUNT);
  state.stagedFiles = {};
}
