// Kubernetes' rules for labels and annotations. One violation makes the API server reject the whole patch.
import type { ObjectMeta } from '../index.ts';

const NAME_PATTERN = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;
const MAX_PREFIX_LENGTH = 253;
/** For all keys and values of one object. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

export type MetadataField = 'labels' | 'annotations';

function isQualifiedName(key: string): boolean {
  const slashIndex = key.indexOf('/');
  if (!NAME_PATTERN.test(key.slice(slashIndex + 1)) || slashIndex > MAX_PREFIX_LENGTH) return false;
  const prefixLabels = slashIndex < 0 ? [] : key.slice(0, slashIndex).split('.');
  return prefixLabels.every((label) => DNS_LABEL.test(label));
}

export function findKeyError(field: MetadataField, key: string): string | undefined {
  if (isQualifiedName(field === 'labels' ? key : key.toLowerCase())) return undefined;
  return (
    `invalid ${field === 'labels' ? 'label' : 'annotation'} key "${key}": after an optional DNS subdomain and '/', ` +
    "use at most 63 letters, digits, '-', '_' and '.', and start and end with a letter or digit"
  );
}

/** Describes the first violation in `labels` or `annotations`. */
export function findMetadataError(metadata: Pick<ObjectMeta, MetadataField>): string | undefined {
  const { labels = {}, annotations = {} } = metadata;
  for (const [key, value] of Object.entries(labels)) {
    const keyError = findKeyError('labels', key);
    if (keyError) return keyError;
    if (value !== '' && !NAME_PATTERN.test(value)) return `invalid label value "${value}" for label "${key}"`;
  }
  let totalBytes = 0;
  for (const [key, value] of Object.entries(annotations)) {
    const keyError = findKeyError('annotations', key);
    if (keyError) return keyError;
    totalBytes += new TextEncoder().encode(key + value).length;
    if (totalBytes > MAX_ANNOTATION_BYTES) {
      return `with annotation "${key}", the annotations exceed Kubernetes' limit of ${MAX_ANNOTATION_BYTES} bytes`;
    }
  }
  return undefined;
}
