// `replay --with`: builds the engine input that the override files would have produced.
import { UserError } from '../api/errors.ts';
import { applyMergePatch, createMergePatch } from '../api/json/merge-patch.ts';
import type { EngineInput } from '../engine/index.ts';
import type { Replayer } from '../replay/replayer.ts';
import { applySpecOverride } from './rerun/spec-override.ts';

export interface Variant extends Pick<EngineInput, 'spec' | 'stored'> {
  notices: string[];
}

/** Reads `files` as `retry --with` does. @throws UserError with the position and cause of each error. */
export async function readVariant(replayer: Replayer, files: string[]): Promise<Variant> {
  if (replayer.frames.length === 0) throw new UserError('the history has no decisions: the workflow never started');
  const workflow = replayer.getWorkflow(replayer.lastFrameIndex);
  const { spec, stored, notices } = await applySpecOverride(workflow, files, new Map(), async () => undefined);
  if (spec.workflowTemplateRef || workflow.spec.workflowTemplateRef) return { spec, stored, notices };
  // The recorded spec also contains the controller's `workflowDefaults`, which the files lack.
  const recordedSpec = replayer.getState(replayer.lastFrameIndex).library.spec;
  return { spec: applyMergePatch(recordedSpec, createMergePatch(workflow.spec, spec) ?? {}), stored, notices };
}
