// Encodes and decodes the Workflow annotations that hold rerun requests and stubs.
import * as z from 'zod/mini';
import type { Workflow } from '../api/index.ts';
import { tryParseJson } from '../api/json/values.ts';
import { RERUN_REQUEST_PREFIX, STUBS_ANNOTATION } from '../api/labels.ts';
import { outputs } from '../api/schema/values.ts';
import type { RerunRequest, Stub } from './request.ts';

const requestSchema = z.object({
  run: z.string(),
  action: z.enum(['retry', 'skip']),
  nodes: z.array(z.string()),
  outputs: z.optional(outputs),
  note: z.optional(z.string()),
});
const stubsSchema = z.array(z.object({ step: z.string(), outputs }));

/** `argo resubmit` copies annotations and `argo retry` keeps them, so a request's `run` field names one execution. */
function getExecutionKey({ metadata, status }: Workflow): string {
  return `${metadata.uid} ${status?.startedAt}`;
}

export function buildRerunAnnotation(workflow: Workflow, { id, ...request }: RerunRequest): Record<string, string> {
  return { [RERUN_REQUEST_PREFIX + id]: JSON.stringify({ run: getExecutionKey(workflow), ...request }) };
}

/** A malformed annotation yields a request with no nodes, which the engine rejects. */
export function parseRerunRequests(workflow: Workflow): RerunRequest[] | undefined {
  const { annotations = {} } = workflow.metadata;
  const keys = Object.keys(annotations).filter((key) => key.startsWith(RERUN_REQUEST_PREFIX));
  const requests = keys.sort().flatMap((key): RerunRequest | [] => {
    const id = key.slice(RERUN_REQUEST_PREFIX.length);
    const { data } = requestSchema.safeParse(tryParseJson(annotations[key] ?? ''));
    if (!data) return { id, action: 'retry', nodes: [] };
    const { run: executionKey, ...request } = data;
    return executionKey === getExecutionKey(workflow) ? { id, ...request } : [];
  });
  return requests.length > 0 ? requests : undefined;
}

/** Returns null if the annotation is malformed. */
export function parseStubs({ metadata }: Workflow): Stub[] | undefined | null {
  const text = metadata.annotations?.[STUBS_ANNOTATION];
  return text === undefined ? undefined : (stubsSchema.safeParse(tryParseJson(text)).data ?? null);
}
