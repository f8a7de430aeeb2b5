// A step that requires no shim feature runs without the shim, and uses equivalent Kubernetes features.

import type { Container } from '../../api/index.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { MAIN_CONTAINER } from '../executor-contract.ts';
import { type PodBuildState, requireContainer } from './build-state.ts';
import { canInstallShimByHook } from './executor-containers.ts';
import { hasOutputs } from './outputs.ts';
import { hasDebugPause } from './scheduling.ts';
import { canStageByHook } from './staging.ts';

const POD_VOLUME_KINDS = ['emptyDir', 'ephemeral', 'configMap', 'secret', 'downwardAPI', 'projected'] as const;

/**
 * A kubelet signals only the first process, so a shell's trap would wait for the shell's child. This signals the group
 * of each process that the runtime started in this container, and blocks so that no second signal follows. In an image
 * with no `sh` it fails, and the kubelet sends its own signal.
 */
const SIGNAL_GROUP_SCRIPT =
  'cd /proc;for p in [1-9]*;do read a b c d e<$p/stat;[ "$d" = 0 -a $p != 1 -a $p != $$ -a $p/root -ef / ]&&' +
  'kill -TERM -$p&&m=$p;done;while [ -e "$m" ];do sleep 1;done';

/** On such a volume, the effect of the umask is visible to later steps. */
function hasWritablePersistentMount({ spec }: PodBuildState, main: Container): boolean {
  // A volume with no source is an emptyDir.
  const volumes = (spec.volumes ?? []).filter((volume) => Object.keys(volume).length > 1);
  const names = volumes.filter((volume) => !POD_VOLUME_KINDS.some((kind) => volume[kind])).map(({ name }) => name);
  return (main.volumeMounts ?? []).some(({ name, readOnly }) => !readOnly && names.includes(name));
}

function usesProgressFile({ request, annotations }: PodBuildState, { command = [], args = [] }: Container): boolean {
  const texts = [...command, ...args, request.template.script?.source ?? ''];
  return ANNOTATION.progress in annotations || texts.some((text) => /ARGO_PROGRESS_FILE|argo\/progress/.test(text));
}

/** A shared process namespace would expose the environment and files of any other container to `main`. */
function canShareProcesses({ spec, layout, admission }: PodBuildState): boolean {
  const hasNativeSidecar = spec.initContainers?.some(({ restartPolicy }) => restartPolicy === 'Always');
  const hasSidecar = layout.sidecars || admission?.injectsSidecar || hasNativeSidecar;
  return !hasSidecar && !spec.hostPID && spec.shareProcessNamespace !== false;
}

export function decideShimUse(state: PodBuildState): void {
  if (state.layout.runs) return;
  const needsShim = (main: Container): boolean =>
    hasOutputs(state.request) ||
    !canShareProcesses(state) ||
    main.lifecycle?.preStop !== undefined ||
    hasDebugPause(state) ||
    hasWritablePersistentMount(state, main) ||
    usesProgressFile(state, main) ||
    // The hook is faster than an init container, unless the image's entrypoint must be resolved.
    (Boolean(main.command?.length) && canStageByHook(state) && canInstallShimByHook(state));
  state.usesShim = state.layout.members !== undefined || needsShim(requireContainer(state, MAIN_CONTAINER));
}

export function configureShimlessPod(state: PodBuildState): void {
  if (state.usesShim || state.layout.runs) return;
  const main = requireContainer(state, MAIN_CONTAINER);
  // PID 1 ignores signals that it has no handler for. With a shared namespace, the pause process is PID 1.
  state.spec.shareProcessNamespace = true;
  main.lifecycle = { ...main.lifecycle, preStop: { exec: { command: ['sh', '-c', SIGNAL_GROUP_SCRIPT] } } };
}
