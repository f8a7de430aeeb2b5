// Marks the values and failures that are not encrypted, because their recipient does not have the keys.
import { defaultPayloadConverter, RawValue } from '@temporalio/common';
import { PLAINTEXT_METADATA_KEY } from '../visibility/protocol.ts';

const PLAINTEXT_FAILURE = Symbol.for(PLAINTEXT_METADATA_KEY);

/** Returns `value` in Temporal's default encoding, for use as the result of a workflow or a query. */
export function toPlaintextValue(value: unknown): RawValue {
  const { metadata, data } = defaultPayloadConverter.toPayload(value);
  return RawValue.fromPayload({ metadata: { ...metadata, [PLAINTEXT_METADATA_KEY]: new Uint8Array() }, data });
}

export function markPlaintextFailure<T extends Error>(error: T): T {
  return Object.assign(error, { [PLAINTEXT_FAILURE]: true });
}

export function isPlaintextFailure(error: unknown): boolean {
  return typeof error === 'object' && error !== null && PLAINTEXT_FAILURE in error;
}
