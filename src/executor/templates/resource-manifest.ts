import { readFile } from 'node:fs/promises';
import type { KubeObject } from '../../api/cluster.ts';
import type { ResourceTemplate, Template } from '../../api/index.ts';
import { stringifyExactJson } from '../../api/json/large-integers.ts';
import { isRecord } from '../../api/json/values.ts';
import { parseYaml } from '../../api/yaml/parse.ts';

/** Kubernetes also splits documents by matching lines. */
const DOCUMENT_SEPARATOR = /^---[ \t]*(?:#.*)?\r?$/m;

function flattenLists(document: unknown): Partial<KubeObject>[] {
  if (!isRecord(document)) return [];
  return Array.isArray(document.items) ? document.items.flatMap(flattenLists) : [document];
}

/** The manifest's objects, with each List replaced by its items as in kubectl. A JSON patch has none. */
export function parseManifest(manifest: string): Partial<KubeObject>[] {
  return manifest.split(DOCUMENT_SEPARATOR).flatMap((text) => flattenLists(parseYaml(text)));
}

export function formatManifest(objects: Partial<KubeObject>[]): string {
  return objects.map((object) => stringifyExactJson(object)).join('\n');
}

/** Parses the documents from `kubectl --output=json`, which indents everything except each one's outer braces. */
export function parseKubectlOutput(output: string): (KubeObject & { items?: unknown[] })[] {
  return output
    .split(/(?<=^\})\n/m)
    .filter((text) => text.trim() !== '')
    .map((text) => JSON.parse(text));
}

export async function readManifest(resource: ResourceTemplate, { inputs }: Template): Promise<string> {
  const { manifest = '', manifestFrom } = resource;
  if (!manifestFrom) return manifest;
  const { name } = manifestFrom.artifact;
  const path = inputs?.artifacts?.find((artifact) => artifact.name === name)?.path;
  if (!path) throw new Error(`manifestFrom names the artifact ${name}, which is not an input with a path`);
  return readFile(path, 'utf8');
}
