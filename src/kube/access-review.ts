import type { ResourceType } from '../api/cluster.ts';
import type { ApiClient } from './api-client.ts';

/** Checks whether one user may perform `verb` on `type` in `namespace`, or in all namespaces if that is undefined. */
export type AccessReviewer = (verb: string, type: ResourceType, namespace: string | undefined) => Promise<boolean>;

interface TokenStatus {
  authenticated?: boolean;
  user?: { username?: string; uid?: string; groups?: string[]; extra?: object };
}

async function createReview<Status>(client: ApiClient, group: string, kind: string, spec: object): Promise<Status> {
  const path = `/apis/${group}/v1/${kind.toLowerCase()}s`;
  const body = { apiVersion: `${group}/v1`, kind, spec };
  const request = { method: 'POST', path, body, isIdempotent: true, queueKey: 'reviews' } as const;
  return (await client.requestJson<{ status: Status }>(request)).status;
}

/** Returns undefined if the API server does not accept `token`. */
export async function authenticateToken(client: ApiClient, token: string): Promise<AccessReviewer | undefined> {
  const tokenStatus = await createReview<TokenStatus>(client, 'authentication.k8s.io', 'TokenReview', { token });
  if (!tokenStatus.authenticated) return undefined;
  const { username: user, ...identity } = tokenStatus.user ?? {};
  return async (verb, type, namespace) => {
    const resourceAttributes = { verb, group: type.apiVersion.split('/').at(-2), resource: type.plural, namespace };
    const spec = { ...identity, user, resourceAttributes };
    const status = await createReview<{ allowed: boolean }>(
      client,
      'authorization.k8s.io',
      'SubjectAccessReview',
      spec,
    );
    return status.allowed;
  };
}
