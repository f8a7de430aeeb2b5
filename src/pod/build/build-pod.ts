// Builds a pod from a PodRequest in two phases, since image entrypoints may have to be fetched between them.
import type { Pod, Template } from '../../api/index.ts';
import { FINALIZER, LAYOUT_ANNOTATION } from '../../api/labels.ts';
import { buildOwnerReference, WORKFLOWS } from '../../api/resources.ts';
import { getTemplateKind } from '../../api/template-kind.ts';
import type { PodLayout } from '../layout.ts';
import type { PodBuildState, PodBuildStep, PodContext } from './build-state.ts';
import { addExecutorContainers, removeUnusedExecutorContainers } from './executor-containers.ts';
import { assignCollectTask, assignPrepareTask, assignTemplateTask } from './executor-tasks.ts';
import { addInputArtifacts } from './input-artifacts.ts';
import { addInputLinkMounts, planInputMounts } from './input-mounts.ts';
import { assignInputOwner } from './input-owner.ts';
import { addMetadata } from './metadata.ts';
import { applyPatches } from './patches.ts';
import { addPlugins } from './plugins.ts';
import { addDeadline, addHostAntiAffinity, addScheduling } from './scheduling.ts';
import { type ImageCommand, wrapCommandsWithShim } from './shim.ts';
import { configureShimlessPod, decideShimUse } from './shim-selection.ts';
import { stageLongArguments, stageScript, stageScriptByHook } from './staging.ts';
import {
  addArgoEnvironment,
  addInitContainersAndSidecars,
  addMainContainers,
  addUserVolumes,
  recordSidecars,
} from './user-containers.ts';

const BUILD_STEPS: PodBuildStep[] = [
  // Builds the pod in Argo's shape, which `podSpecPatch` is written against.
  addMetadata,
  addMainContainers,
  addInputArtifacts,
  stageScript,
  addInitContainersAndSidecars,
  addPlugins,
  addUserVolumes,
  addScheduling,
  addDeadline,
  addExecutorContainers,
  applyPatches,
  // Adds only the executor features that the patched pod requires.
  addHostAntiAffinity,
  recordSidecars,
  stageLongArguments,
  decideShimUse,
  stageScriptByHook,
  planInputMounts,
  addInputLinkMounts,
  assignInputOwner,
  configureShimlessPod,
  removeUnusedExecutorContainers,
  assignPrepareTask,
  assignCollectTask,
  assignTemplateTask,
];

function buildLayout(template: Template): PodLayout {
  const kind = getTemplateKind(template);
  const layout: PodLayout = {};
  if (template.containerSet) layout.members = template.containerSet.containers.map(({ name }) => name);
  if (template.daemon) layout.daemon = true;
  if (kind === 'resource' || kind === 'data' || kind === 'http' || kind === 'plugin') layout.runs = kind;
  return layout;
}

/** @throws UserError if `context.request` is invalid. */
export function buildBasePod(context: PodContext): PodBuildState {
  const state: PodBuildState = {
    ...context,
    labels: {},
    annotations: {},
    spec: { restartPolicy: 'Never', containers: [] },
    layout: buildLayout(context.request.template),
    stagedFiles: {},
    inputArtifacts: [],
    usesShim: false,
  };
  for (const applyStep of BUILD_STEPS) applyStep(state);
  return state;
}

/** `images` must have an entry for each image of `listImagesToResolve(state)`. */
export function finalizePod(state: PodBuildState, images: ReadonlyMap<string, ImageCommand>): Pod {
  wrapCommandsWithShim(state, images);
  addArgoEnvironment(state);
  const { owner, request, labels, annotations, layout, spec } = state;
  if (Object.keys(layout).length > 0) annotations[LAYOUT_ANNOTATION] = JSON.stringify(layout);
  const { name, uid, namespace } = owner;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: request.podName,
      namespace,
      labels,
      annotations,
      finalizers: [FINALIZER.podStatus],
      ownerReferences: [buildOwnerReference(WORKFLOWS, { name, uid })],
    },
    spec,
  };
}
