// Converts the events of a step workflow to the final report of its step.
import { isUtf8 } from 'node:buffer';
import type { Payload, PayloadCodec, ProtoFailure } from '@temporalio/common';
import { tryParseJson } from '../../api/json/values.ts';
import { MAX_VALUE_BYTES } from '../../api/limits/maximums.ts';
import { DEFAULT_ACTIVITY_TIMEOUT_MS, type TemporalStepReport } from '../../api/temporal-step.ts';
import type { HistoryEvent } from '../client/history-events.ts';
import { decodeUtf8 } from '../codec/encryption-codec.ts';

const MAX_MESSAGE_LENGTH = 4096;
const START_TO_CLOSE = 1;
const JSON_ENCODINGS = ['json/plain', 'json/protobuf'];
/** The failure types with which the SDKs reject a result that exceeds Temporal's payload limit. */
const OVERSIZE_FAILURE_TYPES = ['PayloadsTooLarge', 'PayloadSizeError'];

async function decodePayload(payload: Payload, codec: PayloadCodec | undefined): Promise<Payload> {
  return (await codec?.decode([payload]))?.[0] ?? payload;
}

async function buildResultReport(
  payload: Payload | null | undefined,
  codec?: PayloadCodec,
): Promise<TemporalStepReport> {
  const { metadata, data } = payload?.metadata?.encoding ? await decodePayload(payload, codec) : ({} as Payload);
  const encoding = decodeUtf8(metadata?.encoding);
  if (!encoding || encoding === 'binary/null') return { phase: 'Succeeded', resultJson: 'null' };
  if (!JSON_ENCODINGS.includes(encoding))
    return { phase: 'Error', message: `the result is not JSON: its encoding is ${encoding.slice(0, 100)}` };
  const bytes = data ?? Buffer.of();
  if (bytes.length > MAX_VALUE_BYTES) {
    const message = `the result is too large: ${bytes.length} bytes, over the size limit of 1.5 MiB (${MAX_VALUE_BYTES} bytes)`;
    return { phase: 'Error', message };
  }
  const resultJson = decodeUtf8(bytes).trim();
  if (isUtf8(bytes) && tryParseJson(resultJson) !== undefined) return { phase: 'Succeeded', resultJson };
  return { phase: 'Error', message: `the result is not JSON, although its encoding is ${encoding}` };
}

function listCauses(failure: ProtoFailure | null | undefined): ProtoFailure[] {
  return failure ? [failure, ...listCauses(failure.cause)] : [];
}

/** A worker with a codec may have moved the message into `encodedAttributes`. */
export async function readFailureMessage(failure: ProtoFailure, codec?: PayloadCodec): Promise<string> {
  const payload = failure.encodedAttributes && (await decodePayload(failure.encodedAttributes, codec));
  const attributes = tryParseJson(decodeUtf8(payload?.data)) as { message?: unknown } | null | undefined;
  const message = attributes?.message || failure.message || failure.applicationFailureInfo?.type;
  return String(message || 'the failure has no message').slice(0, MAX_MESSAGE_LENGTH);
}

/** The outermost application failure is the callee's own. Without one, the root cause is the most specific. */
async function buildFailureReport(failure: ProtoFailure | null, codec?: PayloadCodec): Promise<TemporalStepReport> {
  const causes = listCauses(failure);
  const cause = causes.find(({ applicationFailureInfo }) => applicationFailureInfo) ?? causes.at(-1) ?? {};
  const message = await readFailureMessage(cause, codec);
  // The server fails an execution itself only if it exceeds a size limit.
  if (cause.serverFailureInfo || OVERSIZE_FAILURE_TYPES.includes(cause.applicationFailureInfo?.type ?? ''))
    return { phase: 'Error', message: `the result is too large for Temporal: ${message}` };
  const isHandlerError = causes
    .slice(0, causes.indexOf(cause) + 1)
    .some(({ nexusHandlerFailureInfo }) => nexusHandlerFailureInfo);
  return { phase: isHandlerError ? 'Error' : 'Failed', message };
}

/** Returns undefined unless `event` records that the callee has closed. @throws the errors of `codec`. */
export async function findCalleeOutcome(
  event: HistoryEvent,
  codec?: PayloadCodec,
): Promise<TemporalStepReport | undefined> {
  const completed = event.activityTaskCompletedEventAttributes ?? event.childWorkflowExecutionCompletedEventAttributes;
  if (completed) return buildResultReport(completed.result?.payloads?.[0], codec);
  if (event.nexusOperationCompletedEventAttributes)
    return buildResultReport(event.nexusOperationCompletedEventAttributes.result, codec);
  if (event.activityTaskTimedOutEventAttributes?.failure?.timeoutFailureInfo?.timeoutType === START_TO_CLOSE) {
    const cause = `the activity exceeded the default timeout of ${DEFAULT_ACTIVITY_TIMEOUT_MS / 1000} s`;
    return { phase: 'Failed', message: `${cause}: its worker has exited, or it needs a timeout or heartbeatTimeout` };
  }
  const failed =
    event.activityTaskFailedEventAttributes ??
    event.activityTaskTimedOutEventAttributes ??
    event.childWorkflowExecutionFailedEventAttributes ??
    event.nexusOperationFailedEventAttributes ??
    event.nexusOperationTimedOutEventAttributes;
  if (failed) return buildFailureReport(failed.failure ?? null, codec);
  const canceled =
    event.activityTaskCanceledEventAttributes ??
    event.childWorkflowExecutionCanceledEventAttributes ??
    event.nexusOperationCanceledEventAttributes;
  if (canceled) return { phase: 'Failed', message: 'the callee was canceled' };
  if (event.childWorkflowExecutionTimedOutEventAttributes) return { phase: 'Failed', message: 'the callee timed out' };
  if (event.childWorkflowExecutionTerminatedEventAttributes)
    return { phase: 'Error', message: 'the callee was terminated' };
  const { workflowId } = event.startChildWorkflowExecutionFailedEventAttributes ?? {};
  return workflowId
    ? { phase: 'Error', message: `a workflow with the ID ${workflowId} is already running` }
    : undefined;
}

/** For a step workflow that closed with `closeEvent` before its callee did. */
export function buildInterruptedReport(closeEvent: HistoryEvent | undefined): TemporalStepReport {
  if (closeEvent?.workflowExecutionCanceledEventAttributes)
    return { phase: 'Failed', message: 'the step was canceled' };
  const terminated = closeEvent?.workflowExecutionTerminatedEventAttributes;
  if (!terminated) return { phase: 'Error', message: 'the step workflow closed without a result' };
  const reason = terminated.reason?.slice(0, MAX_MESSAGE_LENGTH) || 'no reason was given';
  return { phase: 'Error', message: `the step was terminated: ${reason}` };
}
