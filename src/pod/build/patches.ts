// Applies `podSpecPatch`. It is free text, so no schema has validated its content.
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { PodSpec } from '../../api/index.ts';
import { applyStrategicMerge } from '../../api/json/strategic-merge.ts';
import { isRecord } from '../../api/json/values.ts';
import { parseYaml } from '../../api/yaml/parse.ts';
import { findUndeclaredVolumes, listContainers } from '../containers.ts';
import type { PodBuildState } from './build-state.ts';

function assertList(field: string, value: unknown, itemKind: 'maps' | 'strings' = 'maps'): void {
  const isItem = (item: unknown): boolean => (itemKind === 'maps' ? isRecord(item) : typeof item === 'string');
  if (!Array.isArray(value) || !value.every(isItem)) throw new UserError(`${field} must be a list of ${itemKind}`);
}

/** Validates the fields that later build steps read. The API server validates the others. */
function validateListFields(spec: PodSpec): void {
  assertList('containers', spec.containers);
  for (const field of ['initContainers', 'volumes'] as const) assertList(field, spec[field] ?? []);
  for (const container of listContainers(spec)) {
    for (const field of ['env', 'volumeMounts', 'volumeDevices'] as const) assertList(field, container[field] ?? []);
    for (const field of ['command', 'args'] as const) assertList(field, container[field] ?? [], 'strings');
    if (container.volumeMounts?.some(({ mountPath }) => typeof mountPath !== 'string')) {
      throw new UserError('each of volumeMounts must have a mountPath');
    }
  }
}

/** @throws UserError whose message starts with `errorPrefix`. */
export function applyPodSpecPatch(spec: PodSpec, text: string | undefined, errorPrefix: string): PodSpec {
  if (!text) return spec;
  try {
    const patch = parseYaml(text) ?? {};
    if (!isRecord(patch)) throw new UserError('the patch must be a map of pod spec fields');
    const patchedSpec = applyStrategicMerge(spec, patch);
    validateListFields(patchedSpec);
    return patchedSpec;
  } catch (error) {
    throw new UserError(`${errorPrefix}: ${getErrorMessage(error)}`);
  }
}

export function applyPatches(state: PodBuildState): void {
  const { workflow, template } = state.request;
  // A volume that only a patch mounts may be added later, by the executor or by an admission webhook.
  const requiredVolumes = new Set(findUndeclaredVolumes(state.spec));
  for (const text of [workflow.podSpecPatch, template.podSpecPatch]) {
    state.spec = applyPodSpecPatch(state.spec, text, 'Error applying PodSpecPatch');
  }
  const missingVolume = findUndeclaredVolumes(state.spec).find((name) => requiredVolumes.has(name));
  if (missingVolume !== undefined) throw new UserError(`volume '${missingVolume}' not found in workflow spec`);
}
