// The annotation that lists the chunks of a status log. It changes in the same write as the status.
import * as z from 'zod/mini';
import type { Workflow } from '../../../api/index.ts';
import { FINALIZER, MANIFEST_ANNOTATION } from '../../../api/labels.ts';

const manifestSchema = z.object({
  version: z.literal(1),
  /** The Workflow that owns the chunks. `argo resubmit` copies annotations to a Workflow with another UID. */
  uid: z.string(),
  /** The chunk IDs of each segment, oldest first. */
  segments: z.array(z.array(z.string().check(z.regex(/^[0-9a-f]{32}$/)))),
  /** `status.nodes` lists every node, without its large values. */
  isViewComplete: z.boolean(),
  /** The log already reflects the retry that removed the `completed` label. */
  isRetryApplied: z.optional(z.boolean()),
  /** New chunks have no owner reference. It outlasts the artifact GC finalizer, which a retry adds again. */
  isDetached: z.optional(z.boolean()),
});

export type Manifest = z.infer<typeof manifestSchema>;

export function getManifestText({ metadata }: Workflow): string | undefined {
  return metadata.annotations?.[MANIFEST_ANNOTATION];
}

/** Returns undefined if the annotation is absent or malformed. */
export function parseManifest(workflow: Workflow): Manifest | undefined {
  const text = getManifestText(workflow);
  if (text === undefined) return undefined;
  try {
    return manifestSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Like `parseManifest`, but also returns undefined if the annotation belongs to another Workflow. */
export function findManifest(workflow: Workflow): Manifest | undefined {
  const manifest = parseManifest(workflow);
  return manifest?.uid === workflow.metadata.uid ? manifest : undefined;
}

/** Artifact GC reads the chunks after a foreground deletion has removed every object that `workflow` owns. */
export function needsDetachedChunks(workflow: Workflow): boolean {
  return Boolean(workflow.metadata.finalizers?.includes(FINALIZER.artifactGC) || parseManifest(workflow)?.isDetached);
}
