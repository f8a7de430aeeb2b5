// The RBAC permissions that a user, the controller and a step need in a workflow's namespace.
import type { ClusterTarget } from '../../client/target.ts';

/** Verbs by resource, in the notation of `kubectl auth can-i`. */
type Permissions = Record<string, string[]>;

const ALL_VERBS = ['create', 'get', 'list', 'watch', 'patch', 'delete'];

export const PERMISSIONS = {
  user: { 'workflows.argoproj.io': ALL_VERBS, 'pods/log': ['get'] },
  step: { 'workflowtaskresults.argoproj.io': ['create', 'patch'] },
  /** The minimum for any workflow to run. */
  controller: {
    'workflows.argoproj.io': ALL_VERBS,
    'cronworkflows.argoproj.io': ['list', 'watch'],
    'workflowtemplates.argoproj.io': ['get'],
    'workflowtaskresults.argoproj.io': ['create', 'get', 'list', 'watch', 'delete'],
    pods: ALL_VERBS,
    configmaps: ['create', 'get', 'list', 'watch'],
  },
} satisfies Record<string, Permissions>;

export type ServiceAccountName = { namespace: string; name: string };

function buildUserInfo({ namespace, name }: ServiceAccountName): object {
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`],
  };
}

/** Returns text such as `get, list pods; get configmaps`, or '' if none. `account` defaults to the caller. */
export async function findMissingPermissions(
  { client, namespace }: ClusterTarget,
  permissions: Permissions,
  account?: ServiceAccountName,
): Promise<string> {
  const apiVersion = 'authorization.k8s.io/v1';
  const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;

  async function isAllowed(verb: string, resourceName: string): Promise<boolean> {
    const [, resource, group, subresource] = /^(\w+)(?:\.(.+)|\/(.+))?$/.exec(resourceName) ?? [];
    const resourceAttributes = { namespace, verb, resource, group, subresource };
    const body = { apiVersion, kind, spec: { resourceAttributes, ...(account && buildUserInfo(account)) } };
    return (await client.requestJson<{ status: { allowed: boolean } }>({ method: 'POST', path, body })).status.allowed;
  }

  const descriptions = await Promise.all(
    Object.entries(permissions).map(async ([resource, verbs]) => {
      const reviewResults = await Promise.all(verbs.map((verb) => isAllowed(verb, resource)));
      const deniedVerbs = verbs.filter((_, index) => !reviewResults[index]);
      return deniedVerbs.length > 0 ? `${deniedVerbs.join(', ')} ${resource}` : [];
    }),
  );
  return descriptions.flat().join('; ');
}
