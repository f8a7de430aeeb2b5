// The handler of the Nexus service `tiphys`. It starts one Temporal workflow for each request ID.
import { hash } from 'node:crypto';
import type { WorkflowClientInterceptor } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { startWorkflow, WorkflowRunOperationHandler } from '@temporalio/nexus';
import type { WorkerOptions } from '@temporalio/worker';
import { HandlerError, operation, service, serviceHandler } from 'nexus-rpc';
import * as z from 'zod/mini';
import { SUMMARY_PREFIX } from '../contract.ts';
import { formatOperationId, OPERATION_WORKFLOW_TYPE, parseOperationId, type RunRequest } from './contract.ts';

/** With the hash, a Workflow's name has at most 63 characters. */
const MAX_NAME_PREFIX_LENGTH = 46;
const NAME_HASH_LENGTH = 16;

const SERVICE = service('tiphys', { run: operation<unknown, unknown>() });

const buildNameSchema = (pattern: RegExp): z.ZodMiniString =>
  z.string('is required, as a string').check(z.regex(pattern, 'is not a valid Kubernetes name'));
/** JSON parsing has already rounded a larger number. */
const exactNumber = z
  .number()
  .check(z.refine((value) => Math.abs(value) <= Number.MAX_SAFE_INTEGER, 'is too large for a number: pass a string'));
const parameterValue = z.union([z.string(), exactNumber, z.boolean()], 'must be a string, a number or a boolean');
const inputSchema = z.strictObject(
  {
    namespace: buildNameSchema(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/),
    workflowTemplate: buildNameSchema(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/),
    parameters: z.nullish(z.record(z.string(), parameterValue, 'must map names to values')),
  },
  'must be an object with only the keys namespace, workflowTemplate and parameters',
);

function parseRunRequest(input: unknown, requestId: string): RunRequest {
  const { data, error } = inputSchema.safeParse(input);
  if (!data) {
    const issues = error.issues.map(({ path, message }) => `${path.join('.') || 'the input'} ${message}`);
    throw new HandlerError('BAD_REQUEST', issues.join('; '));
  }
  const { namespace, workflowTemplate } = data;
  const namePrefix = workflowTemplate.slice(0, MAX_NAME_PREFIX_LENGTH).replace(/[.-]+$/, '');
  const name = `${namePrefix}-${hash('sha256', requestId).slice(0, NAME_HASH_LENGTH)}`;
  const parameters = Object.entries(data.parameters ?? {}).map(([key, value]) => [key, String(value)]);
  return { namespace, name, workflowTemplate, parameters: Object.fromEntries(parameters) };
}

/** The SDK cancels whichever workflow an operation token names, and a caller can construct a token. */
const cancellationGuard: WorkflowClientInterceptor = {
  cancel(input, next) {
    if (parseOperationId(input.workflowExecution.workflowId)) return next(input);
    throw new HandlerError('NOT_FOUND', 'the operation token does not identify an operation of this service');
  },
};

/** The operations' workflows run on `workflowTaskQueue`, with inputs that `codec` encrypts. */
export function buildServiceOptions(workflowTaskQueue: string, codec: PayloadCodec): Partial<WorkerOptions> {
  const run = new WorkflowRunOperationHandler<unknown, unknown>((context, input) => {
    const request = parseRunRequest(input, context.requestId);
    return startWorkflow(context, OPERATION_WORKFLOW_TYPE, {
      workflowId: formatOperationId(request),
      taskQueue: workflowTaskQueue,
      workflowIdConflictPolicy: 'USE_EXISTING',
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: `${SUMMARY_PREFIX}Nexus operation for Workflow ${request.name} in the namespace ${request.namespace}`,
      args: [request],
    });
  });
  // Callers do not have the encryption keys.
  const serviceCodec: PayloadCodec = {
    encode: async (payloads, context) => (context?.type === 'nexus' ? payloads : codec.encode(payloads, context)),
    decode: async (payloads, context) => (context?.type === 'nexus' ? payloads : codec.decode(payloads, context)),
  };
  return {
    nexusServices: [serviceHandler(SERVICE, { run })],
    dataConverter: { payloadCodecs: [serviceCodec] },
    interceptors: { client: { workflow: [cancellationGuard] } },
  };
}
