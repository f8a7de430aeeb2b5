// Makes the step's user the owner of its inputs: `init` runs as that user, or else `init-inputs` copies them.
import { UserError } from '../../api/errors.ts';
import type { Container } from '../../api/index.ts';
import { INIT_CONTAINER, INPUTS_CONTAINER, MAIN_CONTAINER, WAIT_CONTAINER } from '../executor-contract.ts';
import { FINISH_INPUTS_COMMAND } from '../paths.ts';
import {
  findContainer,
  findInputContainer,
  type PodBuildState,
  requireContainer,
  type UserIds,
} from './build-state.ts';

/** Undefined for a name other than root's, which only the image's /etc/passwd can resolve. */
export function parseImageUser(user: string | undefined): UserIds | undefined {
  const [, name, groupText] = /^(root|\d{0,9})(?::(?:(\d{1,9})|.*))?$/.exec(user ?? '?') ?? [];
  if (name === undefined) return undefined;
  return {
    userId: name === 'root' ? 0 : Number(name),
    groupId: groupText === undefined ? undefined : Number(groupText),
  };
}

function hasStepInputs(state: PodBuildState): boolean {
  return state.inputArtifacts.length > 0 && !state.layout.runs;
}

export function findStepUser(state: PodBuildState): UserIds | undefined {
  const { runAsUser, runAsGroup } = { ...state.spec.securityContext, ...findInputContainer(state)?.securityContext };
  const userId = state.admission?.assignedUserId ?? runAsUser;
  if (userId !== undefined) return { userId, groupId: runAsGroup };
  return state.imageUser && { userId: state.imageUser.userId, groupId: runAsGroup ?? state.imageUser.groupId };
}

/** Returns the image whose `USER` determines the owner of the step's inputs, if the pod sets no user. */
export function findImageOfUnknownUser(state: PodBuildState): string | undefined {
  return hasStepInputs(state) && !findStepUser(state) ? findInputContainer(state)?.image : undefined;
}

/** The image of `main`, if the pod will report `TaskOutcome.mainUser` and nothing overrides that image's `USER`. */
export function findImageOfReportedUser(state: PodBuildState): string | undefined {
  const main = findContainer(state, MAIN_CONTAINER);
  const { runAsUser, runAsGroup } = { ...state.spec.securityContext, ...main?.securityContext };
  const isOverridden = (state.admission?.assignedUserId ?? runAsUser ?? runAsGroup) !== undefined;
  return !isOverridden && state.usesShim && state.request.template.outputs?.artifacts?.length ? main?.image : undefined;
}

/** A `runAsUser` from the controller config or a patch is never overridden. */
function canRunAs({ spec }: PodBuildState, { securityContext }: Container, { userId }: UserIds): boolean {
  const forbidsRoot = securityContext?.runAsNonRoot ?? spec.securityContext?.runAsNonRoot;
  return (securityContext?.runAsUser ?? userId) === userId && !(userId === 0 && forbidsRoot);
}

/** `wait` changes too, because the shim infers what `wait` can read from the user that installed it. */
function runExecutorAsStepUser(state: PodBuildState): boolean {
  const user = findStepUser(state);
  const containers = [INIT_CONTAINER, WAIT_CONTAINER].flatMap((name) => findContainer(state, name) ?? []);
  if (!user || !containers.every((container) => canRunAs(state, container, user))) return false;
  for (const container of containers) {
    container.securityContext = { runAsGroup: user.groupId, ...container.securityContext, runAsUser: user.userId };
  }
  return true;
}

export function assignInputOwner(state: PodBuildState): void {
  const main = hasStepInputs(state) && findInputContainer(state);
  if (!main) return;
  const init = requireContainer(state, INIT_CONTAINER);
  const copiesInputs = !runExecutorAsStepUser(state);
  if (!copiesInputs && !state.inputArtifacts.some(({ mount }) => mount?.ancestors)) return;
  if (findContainer(state, INPUTS_CONTAINER)) {
    throw new UserError(`the container name "${INPUTS_CONTAINER}" is reserved for the executor`);
  }
  state.finishInputs = { copiesInputs };
  const { image, imagePullPolicy, securityContext } = main;
  const container = { name: INPUTS_CONTAINER, image, imagePullPolicy, securityContext, resources: init.resources };
  state.spec.initContainers = [{ ...container, command: FINISH_INPUTS_COMMAND }, ...(state.spec.initContainers ?? [])];
}
