// Rules for templates that call no others.
import type { ContainerSetTemplate, ResourceTemplate, Template } from '../../api/index.ts';
import { isTemporalStep } from '../../api/temporal-step.ts';
import { loadFirstDocument } from '../../api/yaml/parse.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';
import { hasPlaceholder, isDynamic } from '../substitute.ts';
import type { RuleScope } from './context.ts';
import { describeCycle, findCycles, sortTopologically } from './graph.ts';
import { checkNames, NODE_NAME } from './names.ts';
import { checkTemporalStep } from './temporal-step.ts';
import { hasMainContainer } from './traits.ts';

const RESOURCE_ACTIONS = ['get', 'create', 'apply', 'delete', 'replace', 'patch'];

/** Argo's clients treat containers with these names as the controller's. */
function checkReservedNames(fieldPath: FieldPath, containers: readonly { name: string }[] | undefined): void {
  for (const [index, { name }] of containers?.entries() ?? []) {
    if (/^(wait$|supervisor$|artifact-plugin-)/.test(name)) {
      fieldPath.join(index, 'name').error(`"${name}" is a reserved Argo container name`);
    }
  }
}

interface Mount {
  path: string | undefined;
  fieldPath: FieldPath;
  /** The field that defines the mount, for messages. */
  source: string;
}

function checkMounts(mounts: Mount[]): void {
  const sourcesByPath = new Map<string, string>();
  for (const { path, fieldPath, source } of mounts) {
    if (path === undefined) continue;
    if (sourcesByPath.has(path)) fieldPath.error(`'${path}' is already mounted in ${sourcesByPath.get(path)}`);
    else sourcesByPath.set(path, source);
  }
}

function getVolumeMounts(fieldPath: FieldPath, container: Pick<ContainerSetTemplate, 'volumeMounts'>): Mount[] {
  return (container.volumeMounts ?? []).map(({ name, mountPath }, index) => ({
    path: mountPath,
    fieldPath: fieldPath.join('volumeMounts', index, 'mountPath'),
    source: `volumeMounts.${name}`,
  }));
}

function checkContainerSet(templatePath: FieldPath, template: Template, set: ContainerSetTemplate): void {
  const fieldPath = templatePath.join('containerSet', 'containers');
  if (set.containers.length === 0) fieldPath.error('containers must have at least one container');
  checkNames(fieldPath, set.containers, NODE_NAME);
  checkReservedNames(fieldPath, set.containers);
  checkMounts(getVolumeMounts(templatePath.join('containerSet'), set));
  const names = new Set(set.containers.map(({ name }) => name));
  const graph = new Map<string, string[]>();
  for (const [index, { name, dependencies = [] }] of set.containers.entries()) {
    const validDependencies = dependencies.filter((dependency) => names.has(dependency));
    graph.set(name, validDependencies);
    for (const [dependencyIndex, dependency] of dependencies.entries()) {
      if (names.has(dependency)) continue;
      const dependencyPath = fieldPath.join(index, 'dependencies', dependencyIndex);
      dependencyPath.error(`dependency '${dependency}' is not defined`, { lookup: [dependency, names] });
    }
  }
  for (const cycle of findCycles(graph, sortTopologically(graph))) fieldPath.error(describeCycle(cycle));
  const { inputs, outputs } = template;
  const needsMain = inputs?.artifacts?.length || outputs?.parameters?.length || outputs?.artifacts?.length;
  if (needsMain && !hasMainContainer(set)) fieldPath.error('must have a container named "main" for input or output');
}

function checkResource(fieldPath: FieldPath, template: Template, resource: ResourceTemplate): void {
  const { action, manifest, manifestFrom } = resource;
  if (!action) fieldPath.error(`action is required; choose one of: ${RESOURCE_ACTIONS.join(', ')}`);
  if (!hasPlaceholder(action))
    fieldPath.join('action').checkEnum(action, RESOURCE_ACTIONS, `unknown action '${action}'`);
  if (action === 'get' || action === 'delete') return;
  if (!manifest === !manifestFrom) fieldPath.error('exactly one of manifest and manifestFrom must be specified');
  const artifacts = template.inputs?.artifacts?.map(({ name }) => name) ?? [];
  const name = manifestFrom?.artifact.name;
  if (name !== undefined && !artifacts.includes(name)) {
    const lookup = [name, artifacts] as const;
    fieldPath.join('manifestFrom', 'artifact', 'name').error(`artifact '${name}' is not one of the inputs`, { lookup });
  }
  const parseError = getParseError(() => loadFirstDocument(manifest ?? ''));
  if (parseError) fieldPath.join('manifest').error(`manifest must be a valid yaml: ${parseError}`);
}

function checkImage(scope: RuleScope, template: Template, kind: 'container' | 'script'): void {
  const { context, resource, fieldPath } = scope;
  const candidates = [template, context.templateDefaults, resource.spec.templateDefaults];
  if (!resource.isPartial && !candidates.some((candidate) => candidate?.[kind]?.image))
    fieldPath.join(kind).error('image may not be empty');
}

export function checkLeafTemplate(scope: RuleScope, template: Template): void {
  const { fieldPath } = scope;
  if (template.container) {
    checkImage(scope, template, 'container');
    const artifacts = (template.inputs?.artifacts ?? []).map(({ name, path }, index) => ({
      path,
      fieldPath: fieldPath.join('inputs', 'artifacts', index, 'path'),
      source: `inputs.artifacts.${name}`,
    }));
    checkMounts([...getVolumeMounts(fieldPath.join('container'), template.container), ...artifacts]);
  }
  if (template.script) checkImage(scope, template, 'script');
  if (template.containerSet) checkContainerSet(fieldPath, template, template.containerSet);
  if (template.resource) checkResource(fieldPath.join('resource'), template, template.resource);
  if (isTemporalStep(template)) checkTemporalStep(fieldPath, template);
  checkReservedNames(fieldPath.join('sidecars'), template.sidecars);
  const deadline = String(template.activeDeadlineSeconds ?? 0);
  if (!/^\+?\d+$/.test(deadline) && !isDynamic(deadline)) {
    fieldPath.join('activeDeadlineSeconds').error('must be a positive integer or an argo variable');
  }
  if (template.parallelism !== undefined) {
    fieldPath.join('parallelism').error('parallelism is only valid for steps and dag templates');
  }
}
