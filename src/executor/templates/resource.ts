import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../api/errors.ts';
import type { ResourceTemplate, Template } from '../../api/index.ts';
import { parseExactJson } from '../../api/json/large-integers.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import type { TemplateEnvironment, TemplateResult } from './environment.ts';
import { runKubectl } from './kubectl.ts';
import { addOutputParameters } from './output-parameters.ts';
import { type ConditionCheck, createConditionCheck } from './resource-conditions.ts';
import { formatManifest, parseKubectlOutput, parseManifest, readManifest } from './resource-manifest.ts';
import { addOwnerReferences, getNamespaceFlags } from './resource-owner.ts';

const ACTIONS = ['get', 'create', 'apply', 'delete', 'replace', 'patch'];
const FIRST_CHECK_DELAY_MS = 250;
/** A step that has polled for hours should tolerate an API server restart. These delays total 30 minutes. */
const OUTAGE_DELAYS_MS = Array<number>(360).fill(5000);

/** Returns kubectl's arguments, without `--output`. `file` contains `manifest`. */
function buildCommand(resource: ResourceTemplate, manifest: string, file: string): string[] {
  const { action, mergeStrategy, flags = [] } = resource;
  const fileFlags = manifest === '' ? [] : ['--filename', file];
  if (action === 'delete') return [action, '--ignore-not-found', ...flags, ...fileFlags];
  if (action !== 'patch') return [action, ...flags, ...fileFlags];
  // If the patch does not identify its target object, `flags` must.
  const isTargetInManifest =
    mergeStrategy !== 'json' && (flags.length === 0 || parseManifest(manifest)[0]?.kind !== undefined);
  const patchFlags = [`--type=${mergeStrategy || 'strategic'}`, '--patch-file', file];
  return [action, ...patchFlags, ...flags, ...(isTargetInManifest ? fileFlags : [])];
}

/** With `setOwnerReference`, rewrites `file` so that the workflow owns its objects. Returns a warning, if any. */
async function setOwnerReferences(
  resource: ResourceTemplate,
  manifest: string,
  file: string,
  { workflow }: TemplateEnvironment,
): Promise<string | undefined> {
  const { action, flags = [], setOwnerReference } = resource;
  const objects = setOwnerReference ? parseManifest(manifest) : [];
  if (action === 'get' || action === 'delete' || objects.length === 0) return undefined;
  await writeFile(file, formatManifest(objects));
  // A client-side dry run resolves each object's scope and namespace. That of `create` needs no RBAC permission.
  const command =
    action === 'patch'
      ? buildCommand(resource, manifest, file)
      : ['create', '--validate=false', ...getNamespaceFlags(flags), '--filename', file];
  const targets = parseKubectlOutput(await runKubectl([...command, '--dry-run=client', '--output=json']));
  const ownership = addOwnerReferences(objects, targets, workflow);
  await writeFile(file, ownership.manifest);
  return ownership.message;
}

/** Returns the kubectl arguments that reread the object, or the List of a `get`, that `command` printed as `output`. */
function buildReadCommand(command: string[], output: string): string[] {
  const [object, ...otherObjects] = parseKubectlOutput(output);
  if (command[0] === 'get' && object?.items) return command;
  if (otherObjects.length > 0 || !object?.kind || !object.metadata.name) {
    throw new Error('conditions and outputs require exactly one object, with a kind and a name');
  }
  const { apiVersion = '', kind, metadata } = object;
  const [version, group = ''] = apiVersion.split('/').reverse();
  const namespace = metadata.namespace ? [`--namespace=${metadata.namespace}`] : [];
  return ['get', `${kind}.${version}.${group}/${metadata.name}`, ...namespace, '--ignore-not-found'];
}

/** Polls, since Argo's users grant the `get` permission but not always `watch`. */
async function waitForConditions(
  readCommand: string[],
  isSuccessful: ConditionCheck,
): Promise<{ json: string; failure?: string }> {
  const maxDelayMs = parseGoDurationMs(process.env.RESOURCE_STATE_CHECK_INTERVAL || '5s');
  for (let delayMs = FIRST_CHECK_DELAY_MS; ; delayMs *= 1.5) {
    const json = await runKubectl([...readCommand, '--output=json'], OUTAGE_DELAYS_MS);
    if (json === '') throw new Error('The resource has been deleted while its status was still being checked');
    try {
      if (isSuccessful(parseExactJson(json))) return { json };
    } catch (error) {
      return { json, failure: getErrorMessage(error) };
    }
    await sleep(Math.min(delayMs, maxDelayMs));
  }
}

/** kubectl evaluates JSONPath only on objects that it fetches. A missing object must be an error, not empty output. */
function readJsonPath(readCommand: string[], jsonPath: string): Promise<string> {
  return runKubectl([...readCommand, '--ignore-not-found=false', `--output=jsonpath=${jsonPath}`]);
}

export async function runResourceTemplate(
  resource: ResourceTemplate,
  template: Template,
  environment: TemplateEnvironment,
): Promise<TemplateResult> {
  const { action, flags = [], successCondition, failureCondition } = resource;
  const parameters = template.outputs?.parameters ?? [];
  const hasCondition = Boolean(successCondition || failureCondition);
  if (!ACTIONS.includes(action)) throw new Error(`resource.action must be one of: ${ACTIONS.join(', ')}`);
  if (action === 'delete' && (hasCondition || parameters.length > 0)) {
    throw new Error('successCondition, failureCondition and outputs are not supported for delete action');
  }
  const isSuccessful = createConditionCheck(resource);
  const manifest = await readManifest(resource, template);
  if (manifest === '' && flags.length === 0) throw new Error('Must provide at least one of flags or manifest.');

  await using directory = await mkdtempDisposable(path.join(tmpdir(), 'resource-'));
  const file = path.join(directory.path, 'manifest.yaml');
  await writeFile(file, manifest);
  const message = await setOwnerReferences(resource, manifest, file, environment);
  const command = buildCommand(resource, manifest, file);
  const output = await runKubectl([...command, action === 'delete' ? '--output=name' : '--output=json']);
  environment.log(`kubectl ${action} succeeded`);
  const successResult: TemplateResult = { phase: 'Succeeded', message };
  if (!hasCondition && !parameters.some(({ valueFrom }) => valueFrom)) return successResult;
  if (output === '') {
    if (hasCondition) throw new Error('there is no object to check the conditions against');
    return addOutputParameters(successResult, template, async (valueFrom) => valueFrom.default ?? '');
  }
  const readCommand = buildReadCommand(command, output);
  environment.log(`reading ${readCommand[1]}${successCondition ? ` until ${successCondition}` : ''}`);
  const { json, failure } = await waitForConditions(readCommand, isSuccessful);
  const result: TemplateResult = failure ? { phase: 'Failed', message: failure } : successResult;
  return addOutputParameters(result, template, async ({ jsonPath, jqFilter }) => {
    if (jsonPath) return readJsonPath(readCommand, jsonPath);
    return jqFilter ? (await import('./jq.ts')).applyJqFilter(json, jqFilter) : undefined;
  });
}
