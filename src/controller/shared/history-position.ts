// Detects a Temporal history that is behind its Workflow object, after a lost workflow task or a database restore.
//
// Each activity token holds a position, and each status write stores the position that produced it in an annotation.
import type { Workflow } from '../../api/index.ts';
import { HISTORY_POSITION_ANNOTATION } from '../../api/labels.ts';

export interface HistoryPosition {
  /** Identifies one start of the engine from the Workflow object. It survives continue-as-new and takeovers. */
  epoch: string;
  /** How many event batches the engine has processed in `epoch`. */
  batchCount: number;
}

export function formatPosition({ epoch, batchCount }: HistoryPosition): string {
  return `${epoch}.${batchCount}`;
}

/** Accepts an annotation or a token. Returns undefined for a pre-admission token or a token of version 0.1.0. */
export function parsePosition(text: string | undefined): HistoryPosition | undefined {
  const [, epoch, batchCount] = /^([\w-]+)\.(\d+)/.exec(text ?? '') ?? [];
  return epoch ? { epoch, batchCount: Number(batchCount) } : undefined;
}

export function getPersistedPosition({ metadata }: Workflow): HistoryPosition | undefined {
  return parsePosition(metadata.annotations?.[HISTORY_POSITION_ANNOTATION]);
}

/** Returns true if the status of `workflow` has changes that a history at `position` does not contain. */
export function isHistoryBehind(position: HistoryPosition, workflow: Workflow): boolean {
  const { epoch, batchCount } = getPersistedPosition(workflow) ?? position;
  return epoch !== position.epoch || batchCount > position.batchCount;
}
