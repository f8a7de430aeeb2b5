// Stores a long value once, however many calls receive it. Calls and published inputs reference it by key.

import type { Inputs } from '../../api/index.ts';
import { MEBIBYTE } from '../../api/limits/budget.ts';
import { expandInputs, type NodeWithSharedValues, type SharedParameter } from '../../api/status/shared-values.ts';
import { recordSteps } from '../../expr/budget.ts';
import { updateNodeStatus } from '../nodes/nodes.ts';
import { chargeBytes, reserveText } from '../state/budget.ts';
import type {
  DeferredTemplate,
  EngineState,
  Node,
  SharedValue,
  StoredText,
  TransitionContext,
} from '../state/state.ts';
import { MIN_SHARED_LENGTH } from './text.ts';

/** Argo's clients do not support references, so the status uses them only after this many repeated bytes. */
const MAX_REPEATED_BYTES = 4 * MEBIBYTE;
const ENTRY_BYTES = 64;
const PREVIEW_LENGTH = 32;
const FINGERPRINT_SAMPLES = 64;
const CHARACTERS_PER_STEP = 64;

/** Reading a global is slow in Temporal's sandbox, and this is called for each character. */
const { imul } = Math;
/** Keys by fingerprint, which avoids hashing the full text of a value that is already stored. */
const keyCaches = new WeakMap<EngineState, Map<string, string>>();

/** Hashes every `stride`th character. V8's own hash of a long string depends only on its length. */
function hashText(text: string, stride: number): string {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (let index = 0; index < text.length; index += stride) {
    const code = text.charCodeAt(index);
    low = imul(low ^ code, 0x01000193);
    high = imul(high ^ code, 0x5bd1e995) ^ (high >>> 15);
  }
  return `${text.length}-${(low >>> 0).toString(36)}-${(high >>> 0).toString(36)}`;
}

/** Returns the key of `text`, which is stored and charged if it is new. */
function internText(state: EngineState, text: string): string {
  state.sharedValues ??= {};
  const values = state.sharedValues;
  const keys = keyCaches.getOrInsertComputed(state, () => new Map());
  const fingerprint = hashText(text, Math.ceil(text.length / FINGERPRINT_SAMPLES));
  recordSteps(text.length / CHARACTERS_PER_STEP);
  let key = keys.get(fingerprint);
  if (key !== undefined && values[key]?.text === text) return key;
  key = hashText(text, 1);
  while (values[key] && values[key]?.text !== text) key += '+';
  keys.set(fingerprint, key);
  if (!values[key]) {
    values[key] = { text };
    chargeBytes(state, ENTRY_BYTES + text.length);
  }
  return key;
}

function getSharedValue(state: EngineState, key: string): SharedValue {
  return state.sharedValues?.[key] as SharedValue;
}

function isLongText(fragment: unknown): fragment is string {
  return typeof fragment === 'string' && fragment.length >= MIN_SHARED_LENGTH;
}

export function storeText(state: EngineState, text: DeferredTemplate): StoredText {
  if (!state.usage || (typeof text === 'string' && !isLongText(text))) return text;
  return [text].flat().map((fragment) => (isLongText(fragment) ? { shared: internText(state, fragment) } : fragment));
}

export function loadText(state: EngineState, text: StoredText): DeferredTemplate {
  if (typeof text === 'string') return text;
  return text.map((fragment) =>
    typeof fragment === 'object' && 'shared' in fragment ? getSharedValue(state, fragment.shared).text : fragment,
  );
}

/** Returns the status fields of an input of `node` whose value is the concatenation of `fragments`. */
export function buildInputValue(context: TransitionContext, node: Node, fragments: string[]): Partial<SharedParameter> {
  const { state } = context;
  const { usage } = state;
  if (!usage || !fragments.some(isLongText)) return { value: fragments.join('') };
  const parts = fragments.map((fragment) =>
    isLongText(fragment) ? { shared: internText(state, fragment) } : fragment,
  );
  const references = parts.filter((part) => typeof part === 'object');
  let repeatedBytes = 0;
  for (const { shared } of references) {
    const value = getSharedValue(state, shared);
    // Once the text is published, it is charged as part of the status.
    if (value.isPublished) repeatedBytes += value.text.length;
    else chargeBytes(state, -value.text.length);
    value.isPublished = true;
  }
  const length = fragments.reduce((sum, fragment) => sum + fragment.length, 0);
  if (usage.repeatedBytes + repeatedBytes <= MAX_REPEATED_BYTES) {
    usage.repeatedBytes += repeatedBytes;
    reserveText(context, length);
    return { value: fragments.join('') };
  }
  for (const { shared } of references) publishSharedValue(context, node, shared);
  const preview = fragments.slice(0, PREVIEW_LENGTH).map((fragment) => fragment.slice(0, PREVIEW_LENGTH));
  const prefix = preview.join('').slice(0, PREVIEW_LENGTH).toWellFormed();
  return { value: `${prefix}... (${length} characters, in valueParts)`, valueParts: parts };
}

function publishSharedValue(context: TransitionContext, node: Node, key: string): void {
  const value = getSharedValue(context.state, key);
  if (value.isReferenced) return;
  value.isReferenced = true;
  const { sharedValues }: NodeWithSharedValues = node.status;
  const fields: Partial<NodeWithSharedValues> = { sharedValues: { ...sharedValues, [key]: value.text } };
  updateNodeStatus(context, node, fields);
}

/** Returns the published inputs of `node` with references expanded. @throws BudgetError */
export function getExpandedInputs(context: TransitionContext, node: Node): Inputs | undefined {
  return expandInputs(node.status.inputs, (key) => {
    const { text } = getSharedValue(context.state, key);
    reserveText(context, text.length);
    return text;
  });
}
