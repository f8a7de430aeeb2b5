import { hasLocationOrKey, resolveArtifactLocation } from '../../api/artifacts/location.ts';
import { UserError } from '../../api/errors.ts';
import type { Artifact } from '../../api/index.ts';
import { MAIN_CONTAINER } from '../executor-contract.ts';
import { INPUT_ARTIFACTS_DIR, INPUT_DATA_DIR, INPUT_DATA_SUBPATH, isWithin, MAIN_MOUNTS_DIR } from '../paths.ts';
import {
  addMounts,
  addVolume,
  findContainer,
  findInputContainer,
  isOnVolume,
  type PodBuildState,
} from './build-state.ts';
import { getArchiveLocation } from './outputs.ts';

export const INPUT_ARTIFACTS_MOUNT = { name: 'input-artifacts', mountPath: INPUT_ARTIFACTS_DIR };
/** The subdirectory of INPUT_DATA_DIR that contains inputs at their paths in the user's container. */
export const SHARED_TREE = 'tree';

/** The `subPath` of `relativePath` in INPUT_DATA_DIR. */
export function getInputSubPath(relativePath: string): string {
  return `${INPUT_DATA_SUBPATH}/${relativePath}`;
}

/** Returns an absolute path with no empty or `.` components. */
function normalizeInputPath({ name, path }: Artifact): string {
  if (!path) throw new UserError(`inputs.artifacts.${name} has no path`);
  const components = path.split('/').filter((component) => component !== '' && component !== '.');
  if (components.includes('..')) throw new UserError(`inputs.artifacts.${name}.path may not contain ".."`);
  return `/${components.join('/')}`;
}

function getDeclaredInputs({ request }: PodBuildState): { source: Artifact; path: string }[] {
  const archiveLocation = getArchiveLocation(request);
  return (request.template.inputs?.artifacts ?? []).flatMap((artifact) => {
    if (hasLocationOrKey(artifact)) {
      return { path: normalizeInputPath(artifact), source: resolveArtifactLocation(artifact, archiveLocation) };
    }
    if (artifact.optional) return [];
    throw new UserError(`required artifact '${artifact.name}' not supplied`);
  });
}

/** An artifact whose path is on one of the user's volumes is written there. Any other is mounted at its path. */
export function addInputArtifacts(state: PodBuildState): void {
  const main = findContainer(state, MAIN_CONTAINER);
  const userMounts = { name: '', volumeMounts: findInputContainer(state)?.volumeMounts };
  const inputs = getDeclaredInputs(state);
  for (const [index, { source, path }] of inputs.entries()) {
    if (isOnVolume(userMounts, path)) {
      state.inputArtifacts.push({ source, destination: MAIN_MOUNTS_DIR + path });
      continue;
    }
    // An input inside another has its own tree, so that it is never written through a symlink of the outer one.
    const isNested = inputs.some((otherInput, otherIndex) =>
      otherInput.path === path ? otherIndex < index : isWithin(otherInput.path, path),
    );
    const tree = isNested ? `${SHARED_TREE}-${index}` : SHARED_TREE;
    state.inputArtifacts.push({ source, destination: `${INPUT_DATA_DIR}/${tree}${path}`, mount: { path, tree } });
    const { name } = INPUT_ARTIFACTS_MOUNT;
    addVolume(state, { name, emptyDir: {} });
    if (main) addMounts(main, { name, mountPath: path, subPath: getInputSubPath(tree + path) });
  }
}
