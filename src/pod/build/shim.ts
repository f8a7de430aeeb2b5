// Wraps the user's commands with the shim, whose options are documented in src/executor/shim.sh.

import { shouldArchiveLogs } from '../../api/artifacts/log-archiving.ts';
import { UserError } from '../../api/errors.ts';
import type { Container } from '../../api/index.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import { escapeEnvExpansion, MAIN_CONTAINER, WAIT_CONTAINER } from '../executor-contract.ts';
import { DEFAULT_GRACE_SECONDS } from '../layout.ts';
import { SHIM_COMMAND } from '../paths.ts';
import type { PodBuildState } from './build-state.ts';
import { listCollectedPaths } from './executor-tasks.ts';
import { hasOutputs } from './outputs.ts';

/** The shim kills a command when its grace period expires. The pod's grace period is this much longer, for outputs. */
const COLLECTION_GRACE_SECONDS = 10;
/** A daemon always terminates by being stopped, so its grace period must cover the upload of its artifacts. */
const DAEMON_COLLECTION_GRACE_SECONDS = 300;

export interface ImageCommand {
  entrypoint?: string[];
  cmd?: string[];
  /** The image's `USER`: empty for root, and undefined if it is not known. */
  user?: string;
}

function listWrappedContainers(state: PodBuildState): Container[] {
  return state.usesShim ? state.spec.containers.filter(({ name }) => name !== WAIT_CONTAINER) : [];
}

/** Returns the images whose entrypoints must be fetched, because their containers have no `command`. */
export function listImagesToResolve(state: PodBuildState): string[] {
  const containersWithoutCommand = listWrappedContainers(state).filter(({ command }) => !command?.length);
  return [...new Set(containersWithoutCommand.flatMap(({ image }) => image || []))];
}

function buildMemberOptions({ request: { template } }: PodBuildState, name: string): string[] {
  const { containers = [], retryStrategy } = template.containerSet ?? {};
  const member = containers.find((candidate) => candidate.name === name);
  if (!member) return [];
  const options = ['-s', ...(member.dependencies ?? []).flatMap((dependency) => ['-d', dependency])];
  if (!retryStrategy) return options;
  if (!/^\d+$/.test(String(retryStrategy.retries))) {
    throw new UserError(
      `containerSet.retryStrategy.retries must be a non-negative integer, not "${retryStrategy.retries}"`,
    );
  }
  const delaySeconds = parseGoDurationMs(retryStrategy.duration || '0s') / 1000;
  return [...options, '-r', String(retryStrategy.retries), '-w', delaySeconds.toFixed(3)];
}

function buildShimOptions(state: PodBuildState, name: string): string[] {
  if (state.layout.sidecars?.includes(name)) return ['-s'];
  const options = [...buildMemberOptions(state, name), ...(shouldArchiveLogs(state.request) ? ['-l'] : [])];
  if (name !== MAIN_CONTAINER) return options;
  if (state.request.capturesResult) options.push('-o');
  const paths = listCollectedPaths(state);
  for (const { path, onVolume } of paths) options.push(onVolume ? '-v' : '-p', escapeEnvExpansion(path));
  return options;
}

export function wrapCommandsWithShim(state: PodBuildState, images: ReadonlyMap<string, ImageCommand>): void {
  const graceSeconds = state.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  for (const container of listWrappedContainers(state)) {
    const { name, image = '' } = container;
    if (!container.command?.length) {
      const { entrypoint = [], cmd = [] } = images.get(image) ?? {};
      container.command = [...entrypoint, ...(container.args?.length ? [] : cmd)].map(escapeEnvExpansion);
    }
    if (container.command.length + (container.args?.length ?? 0) === 0) {
      throw new UserError(`container "${name}" has no command, and its image "${image}" has no entrypoint`);
    }
    const options = ['-n', name, '-g', String(graceSeconds), ...buildShimOptions(state, name)];
    container.command = [...SHIM_COMMAND, ...options, '--', ...container.command];
  }
  if (state.usesShim && hasOutputs(state.request)) {
    const uploadsOnStop = state.layout.daemon && state.request.template.outputs?.artifacts?.length;
    state.spec.terminationGracePeriodSeconds =
      graceSeconds + (uploadsOnStop ? DAEMON_COLLECTION_GRACE_SECONDS : COLLECTION_GRACE_SECONDS);
  }
}
