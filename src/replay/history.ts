// The history file: the engine's input and every event that it processed, as JSON.
import * as z from 'zod/mini';
import { UserError } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import { isRecord, tryParseJson } from '../api/json/values.ts';
import { type EngineInput, type EngineState, type Event, STATE_FORMAT } from '../engine/index.ts';

const FORMAT = 'tiphys-history';
const VERSION = 1;
const FORMAT_HEADER_PATTERN = new RegExp(`^\\s*\\{\\s*"format"\\s*:\\s*"${FORMAT}"`);
/** The largest value that a `Date` can represent. */
const MAX_TIMESTAMP_MS = 8.64e15;

export interface History {
  format: typeof FORMAT;
  version: typeof VERSION;
  /** The Workflow at export time. It has a status only if the engine never started. */
  workflow: Workflow;
  /** Oldest first. A retry or a restart from the status begins a new segment; continue-as-new does not. */
  segments: Segment[];
}

export interface HistoryEntry {
  atMs: number;
  /** The digest of the engine's decisions. Absent in the last entry of a segment. */
  decisions?: number;
}

/** It begins with the engine's input, or with a checkpoint if the events before that are no longer retained. */
export type Segment = SegmentFields & ({ start: EngineInput } | { state: EngineState });

interface SegmentFields extends HistoryEntry {
  /** The ID of the Temporal run in which the segment begins. */
  id: string;
  batches: Batch[];
}

/** The events of one engine transition. Empty if only a timer fired. */
export interface Batch extends HistoryEntry {
  events: Event[];
}

const entryFields = { atMs: z.number().check(z.gte(0), z.lte(MAX_TIMESTAMP_MS)), decisions: z.optional(z.number()) };
const objectSchema = z.looseObject({});
const identitySchema = z.looseObject({ name: z.string(), namespace: z.string() });
const historySchema = z.looseObject({
  workflow: z.looseObject({ metadata: identitySchema }),
  segments: z.array(
    z.looseObject({
      ...entryFields,
      start: z.optional(
        z.looseObject({ workflow: identitySchema, spec: objectSchema, stored: objectSchema, controls: objectSchema }),
      ),
      state: z.optional(z.looseObject({ format: z.number(), nodes: objectSchema })),
      batches: z.array(z.looseObject({ ...entryFields, events: z.array(z.looseObject({ kind: z.string() })) })),
    }),
  ),
});

export function buildHistory({ status, ...object }: Workflow, segments: Segment[]): History {
  const { managedFields: _, ...metadata } = object.metadata as Workflow['metadata'] & { managedFields?: unknown };
  const workflow = { ...object, metadata, status: segments.length === 0 ? status : undefined };
  return { format: FORMAT, version: VERSION, workflow, segments };
}

/** @throws UserError that names `source`, if `text` is truncated, corrupt, or of another format or a newer version. */
export function parseHistory(text: string, source: string): History {
  const createError = (cause: string): UserError => new UserError(`${source} ${cause}`);
  if (text.trim() === '') throw createError('is empty');
  const document = tryParseJson(text);
  if (document === undefined && FORMAT_HEADER_PATTERN.test(text))
    throw createError('is truncated or corrupt: invalid JSON');
  if (!isRecord(document) || document.format !== FORMAT)
    throw createError('is not a history file; `tiphys history NAME` writes one');
  if (typeof document.version === 'number' && document.version > VERSION)
    throw createError(`is from a newer Tiphys: its format version is ${document.version}, expected ${VERSION}`);
  const invalidPath =
    document.version === VERSION ? historySchema.safeParse(document).error?.issues[0]?.path.join('.') : 'version';
  if (invalidPath) throw createError(`is corrupt at ${invalidPath}`);
  const history = document as unknown as History;
  for (const [index, segment] of history.segments.entries()) {
    if ('start' in segment) continue;
    if (!segment.state) throw createError(`is corrupt at segments.${index}.start`);
    if (segment.state.format !== STATE_FORMAT)
      throw createError(`has state format ${segment.state.format}, expected ${STATE_FORMAT}`);
  }
  return history;
}
