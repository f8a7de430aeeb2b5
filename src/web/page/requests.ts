// The client of the server's HTTP API.
import { QueryClient, useQuery } from '@tanstack/preact-query';
import { useRef } from 'preact/hooks';
import type { ErrorResponse } from '../api.ts';

const TOKEN_KEY = 'tiphys-token';
const RETRY_INTERVAL_MS = 1000;

/** Local storage is scoped to one port. A cookie would also be sent to every other server on this host. */
export function storeToken(token: string): void {
  localStorage.setItem(TOKEN_KEY, token);
}

/** A non-2xx response. Any other error means that the server is unreachable. */
export class HttpError extends Error {
  readonly status: number;

  constructor(statusCode: number, { message }: ErrorResponse) {
    super(message);
    this.status = statusCode;
  }
}

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is local, so offline detection does not apply. Recordings are too large to compare or cache.
    queries: { networkMode: 'always', retry: false, gcTime: 0, staleTime: Infinity, structuralSharing: false },
  },
});

type QueryParameters = Record<string, string | number | undefined>;

export interface QueryOptions {
  parameters?: QueryParameters;
  /** The request is repeated when this value changes. */
  revision?: unknown;
  pollIntervalMs?: number;
  enabled?: boolean;
}

/** `data` and `error` retain their previous values while a new request is pending. */
export interface QueryResult<Data> {
  data?: Data;
  error?: Error;
  isPending: boolean;
}

export function useApi<Data>(path: string, options: QueryOptions = {}): QueryResult<Data> {
  const { parameters = {}, revision, pollIntervalMs, enabled } = options;
  const url = `api/${path}?${toSearchParams(parameters)}`;
  const { data, error, isPending } = useQuery({
    queryKey: [url, revision],
    queryFn: ({ signal }): Promise<Data> => fetchJson(url, signal),
    refetchInterval: ({ state }): number | undefined =>
      pollIntervalMs ?? (isRetryableError(state.error) ? RETRY_INTERVAL_MS : undefined),
    enabled,
  });
  const lastResult = useRef<Omit<QueryResult<Data>, 'isPending'>>({});
  if (!isPending) lastResult.current = { data: data ?? lastResult.current.data, error: error ?? undefined };
  return { ...lastResult.current, isPending };
}

function isRetryableError(error: Error | null): boolean {
  return error !== null && !(error instanceof HttpError && error.status === 404);
}

async function fetchJson<Data>(url: string, signal: AbortSignal): Promise<Data> {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}` };
  const response = await fetch(url, { signal, headers });
  if (!response.ok) throw new HttpError(response.status, await response.json());
  return response.json();
}

export function buildApiPath(workflowKey: string, resource: string): string {
  return `workflows/${encodeURIComponent(workflowKey)}/${resource}`;
}

export function toSearchParams(parameters: QueryParameters): URLSearchParams {
  const entries = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
}
