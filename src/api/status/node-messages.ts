// The node messages that are the only record of a condition in a stored status. Do not match on any other message.
import { isQuotaExceeded } from '../errors.ts';

export const POD_DELETED_MESSAGE = 'pod deleted';
export const DEPENDS_NOT_MET_MESSAGE = 'omitted: depends condition not met';
export const DRAIN_MESSAGE = 'no pod starts during `tiphys drain`';

export function isPodBlockedMessage(message: string): boolean {
  return message === DRAIN_MESSAGE || isQuotaExceeded(message);
}

export function isPodDeletedMessage(message: string | undefined): boolean {
  return message === POD_DELETED_MESSAGE;
}

export function isDependsNotMetMessage(message: string | undefined): boolean {
  return message === DEPENDS_NOT_MET_MESSAGE;
}

export function stripOmittedPrefix(message: string | undefined): string | undefined {
  return message?.replace(/^omitted: /, '');
}

/** For a pod that succeeded, which a memoized resubmit marks as Skipped. */
export function formatMemoizedMessage(originalNodeId: string): string {
  return `original pod: ${originalNodeId}`;
}

export function isMemoizedMessage(message: string | undefined): boolean {
  return message?.startsWith('original pod') === true;
}

export function formatPodRestartMessage(reason: string, cause: string | undefined): string {
  return `Pod auto-restarting due to ${reason}: ${cause}`;
}

export function parsePodRestartReason(message: string | undefined): string | undefined {
  return /auto-restarting due to (\w+)/.exec(message ?? '')?.[1];
}

export function formatChildFailedMessage(childId: string): string {
  return `child '${childId}' failed`;
}

export function isChildFailedMessage(message: string | undefined): boolean {
  return message?.startsWith("child '") === true;
}
