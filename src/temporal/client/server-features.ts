// Detects what the Temporal server supports: its version, and the search attributes that are registered.
import { type Client, isGrpcServiceError } from '@temporalio/client';
import { UserError } from '../../api/errors.ts';
import { SEARCH_ATTRIBUTE_NAMES } from '../visibility/search-attributes.ts';

/** Locks need update-with-start, for which Temporal requires this version of a self-hosted server. */
const MIN_SERVER_VERSION = { major: 1, minor: 28 };
const GRPC_INVALID_ARGUMENT = 3;

type WorkflowService = Client['workflowService'];

/** Accepts a server that reports no version number. @throws UserError if the server is too old. */
export async function checkServerVersion(service: Pick<WorkflowService, 'getSystemInfo'>): Promise<void> {
  const { serverVersion } = await service.getSystemInfo({});
  const [major = Number.NaN, minor = Number.NaN] = serverVersion.split('.').map((part) => Number.parseInt(part, 10));
  const { major: minMajor, minor: minMinor } = MIN_SERVER_VERSION;
  if (major < minMajor || (major === minMajor && minor < minMinor))
    throw new UserError(
      `the Temporal server is version ${serverVersion}; Tiphys needs ${minMajor}.${minMinor} or later`,
    );
}

/**
 * Returns the names of Tiphys's search attributes that are registered as Keywords. Temporal Cloud has no operator
 * API, so each is used in a visibility query, with an operator that is valid only for a Keyword.
 */
export async function listRegisteredAttributes(service: WorkflowService, namespace: string): Promise<string[]> {
  async function probeAttribute(name: string): Promise<string[]> {
    try {
      await service.countWorkflowExecutions({ namespace, query: `WorkflowId = '-' AND ${name} STARTS_WITH '-'` });
      return [name];
    } catch (error) {
      if (isGrpcServiceError(error) && error.code === GRPC_INVALID_ARGUMENT) return [];
      throw error;
    }
  }
  return (await Promise.all(SEARCH_ATTRIBUTE_NAMES.map(probeAttribute))).flat();
}
