// A failure's message and stack may contain user values. This converter moves them into an encrypted payload.
import { ApplicationFailure, DefaultFailureConverter, type ProtoFailure } from '@temporalio/common';
import { HandlerError } from 'nexus-rpc';
import { OUTCOME_FAILURE_TYPES } from '../visibility/protocol.ts';
import { isPlaintextFailure } from './plaintext.ts';

const plaintextConverter = new DefaultFailureConverter();

class EncryptingFailureConverter extends DefaultFailureConverter {
  override errorToFailure(...args: Parameters<DefaultFailureConverter['errorToFailure']>): ProtoFailure {
    const [error, payloadConverter, context] = args;
    // These are sent to a caller of the Nexus service.
    if (isPlaintextFailure(error) || error instanceof HandlerError)
      return { ...plaintextConverter.errorToFailure(...args), stackTrace: '' };
    if (!(error instanceof ApplicationFailure && Object.values(OUTCOME_FAILURE_TYPES).includes(error.type ?? '')))
      return super.errorToFailure(...args);
    // A client without the codec fails on encrypted `details`, but ignores encrypted `encodedAttributes`.
    const { message, type, details } = error;
    const encodedAttributes = payloadConverter.toPayload(details?.[0], context);
    return { message, encodedAttributes, applicationFailureInfo: { type, nonRetryable: true } };
  }
}

export const failureConverter = new EncryptingFailureConverter({ encodeCommonAttributes: true });
