// Implements `setOwnerReference`. Kubernetes resolves a namespaced owner in the dependent's namespace.
import { parseArgs } from 'node:util';
import type { KubeObject } from '../../api/cluster.ts';
import { buildOwnerReference, WORKFLOWS } from '../../api/resources.ts';
import type { TemplateEnvironment } from './environment.ts';
import { formatManifest } from './resource-manifest.ts';

/** kubectl's `--namespace` among a resource template's `flags`, as arguments for another command. */
export function getNamespaceFlags(flags: string[]): string[] {
  const options = { namespace: { type: 'string', short: 'n' } } as const;
  const { namespace } = parseArgs({ args: flags, options, strict: false }).values;
  return typeof namespace === 'string' ? [`--namespace=${namespace.replace(/^=/, '')}`] : [];
}

/**
 * Returns a manifest of `objects` in which `workflow` owns each. `targets` has the same objects as kubectl resolves
 * them, with their namespaces. A cluster-scoped object gets no owner, since Kubernetes would never resolve it.
 * @throws if an object is in another namespace, where the garbage collector would delete it immediately.
 */
export function addOwnerReferences(
  objects: Partial<KubeObject>[],
  targets: KubeObject[],
  workflow: TemplateEnvironment['workflow'],
): { manifest: string; message?: string } {
  const describeObject = ({ kind, metadata }: KubeObject): string =>
    `${kind} "${metadata.name ?? metadata.generateName}"`;
  const mismatch = targets.find(({ metadata }) => metadata.namespace && metadata.namespace !== workflow.namespace);
  if (mismatch) {
    throw new Error(
      `setOwnerReference: ${describeObject(mismatch)} is in namespace "${mismatch.metadata.namespace}" and the ` +
        `workflow in "${workflow.namespace}"; Kubernetes deletes an object whose owner reference crosses namespaces`,
    );
  }
  const owner = buildOwnerReference(WORKFLOWS, workflow);
  const ownedObjects = objects.map((object, index) => {
    if (!targets[index]?.metadata.namespace) return object;
    const ownerReferences = [...(object.metadata?.ownerReferences ?? []), owner];
    return { ...object, metadata: { ...object.metadata, ownerReferences } };
  });
  const unownedNames = targets.filter(({ metadata }) => !metadata.namespace).map(describeObject);
  const message = `a workflow cannot own the cluster-scoped ${unownedNames.join(', ')}`;
  return { manifest: formatManifest(ownedObjects), message: unownedNames.length > 0 ? message : undefined };
}
