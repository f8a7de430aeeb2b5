// The precedence of a workflow's spec over its workflow template's, and of both over the controller's defaults.
import { getStoreKind } from '../api/artifacts/location.ts';
import type { Artifact, Parameter, WorkflowSpec } from '../api/index.ts';
import { mergeDefaults } from '../api/json/strategic-merge.ts';

/** An `override` with a value replaces `mergedParameter`, so `value` and `valueFrom` never come from two specs. */
function chooseParameter(mergedParameter: Parameter, override: Parameter | undefined): Parameter {
  return override && (override.value ?? override.default ?? override.valueFrom) !== undefined
    ? override
    : mergedParameter;
}

/** An artifact inherits only the details of the same kind of store, such as its bucket. */
function chooseArtifact(mergedArtifact: Artifact, override: Artifact | undefined): Artifact {
  const kind = getStoreKind(override);
  return override ? { ...override, ...(kind && { [kind]: mergedArtifact[kind] }) } : mergedArtifact;
}

/** The items of `overrides` come first and keep their indexes. */
function mergeByName<T extends { name: string }>(
  mergedItems: T[],
  overrides: T[],
  chooseItem: (mergedItem: T, override: T | undefined) => T,
): T[] {
  const mergedByName = new Map(mergedItems.map((item) => [item.name, item]));
  const overrideNames = new Set(overrides.map((item) => item.name));
  const inheritedItems = mergedItems.filter((item) => !overrideNames.has(item.name));
  return [...overrides.map((item) => chooseItem(mergedByName.get(item.name) ?? item, item)), ...inheritedItems];
}

export function mergeSpec(base: WorkflowSpec | undefined, overrides: WorkflowSpec): WorkflowSpec {
  if (!base) return overrides;
  const spec = mergeDefaults(base, overrides);
  if (base.hooks) spec.hooks = { ...base.hooks, ...overrides.hooks };
  if (base.arguments && overrides.arguments) {
    const { parameters, artifacts } = spec.arguments ?? {};
    spec.arguments = {
      ...(parameters && { parameters: mergeByName(parameters, overrides.arguments.parameters ?? [], chooseParameter) }),
      ...(artifacts && { artifacts: mergeByName(artifacts, overrides.arguments.artifacts ?? [], chooseArtifact) }),
    };
  }
  return spec;
}
