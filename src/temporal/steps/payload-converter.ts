// The step workflow only forwards payloads. Decoding could round their numbers, or fail on another SDK's encoding.
import { defaultPayloadConverter, type Payload, type PayloadConverter, RawValue } from '@temporalio/common';

export const payloadConverter: PayloadConverter = {
  toPayload: (value: unknown): Payload => defaultPayloadConverter.toPayload(value),
  fromPayload: <T>(payload: Payload): T => RawValue.fromPayload(payload) as T,
};
