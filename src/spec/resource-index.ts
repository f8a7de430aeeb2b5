// The workflow templates among the linted manifests, by the names that references use.
import type { ObjectMeta } from '../api/index.ts';
import type { FieldPath } from './diagnostics.ts';
import { getReferenceScope, type TemplateScope } from './library.ts';
import type { Resource } from './rules/context.ts';

export class ResourceIndex {
  /** By scope and then namespace, which is empty for an object that sets none. */
  private readonly resources = new Map<TemplateScope, Map<string, Resource>>();

  /** `fieldPath` is the object's root. */
  add(fieldPath: FieldPath, { name, namespace = '' }: ObjectMeta, clusterScope: boolean, resource: Resource): void {
    if (!name) return;
    const scope = getReferenceScope({ name, clusterScope });
    const resourcesByNamespace = this.resources.getOrInsertComputed(scope, () => new Map());
    const key = clusterScope ? '' : namespace;
    if (resourcesByNamespace.has(key))
      fieldPath.join('metadata', 'name').error(`another template resource is also named '${name}'`);
    else resourcesByNamespace.set(key, resource);
  }

  /** An object with no namespace may be applied to any, so it matches every `namespace`. */
  find(scope: TemplateScope, namespace: string = ''): Resource | undefined {
    const resourcesByNamespace = this.resources.get(scope);
    return (
      resourcesByNamespace?.get(namespace) ??
      (namespace ? resourcesByNamespace?.get('') : resourcesByNamespace?.values().next().value)
    );
  }

  *listNames(clusterScope?: boolean): Generator<string> {
    const prefix = getReferenceScope({ clusterScope });
    for (const scope of this.resources.keys()) if (scope.startsWith(prefix)) yield scope.slice(prefix.length);
  }
}
