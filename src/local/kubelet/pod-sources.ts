// Resolves a pod's references to its own fields, and to the keys of ConfigMaps and Secrets.
import { availableParallelism, totalmem } from 'node:os';
import type { Cluster } from '../../api/cluster.ts';
import type { Container, Pod } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { CONFIG_MAPS, SECRETS } from '../../api/resources.ts';
import { parseMilliQuantity } from '../../pod/status/resources-duration.ts';

export type SourceKind = 'configMap' | 'secret';

interface SourceReference {
  name?: string;
  optional?: boolean;
}

function decodeEntries(data: Record<string, string> | undefined, encoding: BufferEncoding): [string, Buffer][] {
  return Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]);
}

export async function readSource(
  cluster: Cluster,
  { metadata: { namespace = '' } }: Pod,
  kind: SourceKind,
  { name = '', optional }: SourceReference,
): Promise<Map<string, Buffer>> {
  if (kind === 'secret') {
    const secret = await cluster.get(SECRETS, { namespace, name });
    if (secret) return new Map(decodeEntries(secret.data, 'base64'));
  } else {
    const configMap = await cluster.get(CONFIG_MAPS, { namespace, name });
    if (configMap)
      return new Map([...decodeEntries(configMap.data, 'utf8'), ...decodeEntries(configMap.binaryData, 'base64')]);
  }
  if (optional) return new Map();
  throw new Error(`${kind.toLowerCase()} "${name}" not found: pass a file that defines it to tiphys run`);
}

export function getSourceValue(
  data: Map<string, Buffer>,
  kind: SourceKind,
  { name, key, optional }: SourceReference & { key: string },
): Buffer | undefined {
  if (!data.has(key) && !optional) throw new Error(`couldn't find key ${key} in ${kind.toLowerCase()} "${name}"`);
  return data.get(key);
}

function formatMap(map: Record<string, string> = {}): string {
  const keys = Object.keys(map).sort();
  return keys.map((key) => `${key}=${JSON.stringify(map[key])}`).join('\n');
}

export function getPodField({ metadata, spec, status }: Pod, fieldPath: string): string {
  const [, mapName, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(fieldPath) ?? [];
  if (mapName) return getOwnValue(mapName === 'labels' ? metadata.labels : metadata.annotations, key) ?? '';
  const fields = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'metadata.uid': metadata.uid,
    'metadata.labels': fieldPath === 'metadata.labels' ? formatMap(metadata.labels) : '',
    'metadata.annotations': fieldPath === 'metadata.annotations' ? formatMap(metadata.annotations) : '',
    'spec.nodeName': spec?.nodeName,
    'spec.serviceAccountName': spec?.serviceAccountName || 'default',
    'status.hostIP': status?.hostIP,
    'status.hostIPs': status?.hostIP,
    'status.podIP': status?.podIP,
    'status.podIPs': status?.podIP,
  };
  if (!Object.hasOwn(fields, fieldPath)) throw new Error(`unsupported fieldPath: ${fieldPath}`);
  return getOwnValue(fields, fieldPath) ?? '';
}

/** An unset limit defaults to the host's capacity. */
export function getResourceField(
  container: Container | undefined,
  { resource, divisor = '1' }: { resource: string; divisor?: string },
): string {
  const [category, name = ''] = resource.split('.');
  const { limits, requests } = container?.resources ?? {};
  const quantity = (category === 'requests' ? getOwnValue(requests, name) : undefined) ?? getOwnValue(limits, name);
  const defaultAmount = category === 'requests' ? 0 : name === 'cpu' ? availableParallelism() : totalmem();
  const milliAmount = quantity === undefined ? defaultAmount * 1000 : parseMilliQuantity(quantity);
  return String(Math.ceil(milliAmount / (parseMilliQuantity(divisor) || 1000)));
}
