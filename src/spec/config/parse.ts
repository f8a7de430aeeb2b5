import type { ControllerConfig } from '../../api/config.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { getOwnValue, isRecord } from '../../api/json/values.ts';
import { parseYaml } from '../../api/yaml/parse.ts';
import { configSchema } from './schema.ts';

/** The depth of `persistence.postgresql.azureToken`. Deeper keys belong to specs, which are validated separately. */
const MAX_REPORTED_DEPTH = 3;

export interface ParsedConfig {
  config: ControllerConfig;
  /** The dotted paths of the keys that have no effect. */
  ignoredKeys: string[];
}

function parseKey(key: string, text: string): unknown {
  try {
    return parseYaml(text);
  } catch (error) {
    // The message's later lines quote `text`, which may contain a credential.
    throw new UserError(`${key} is not valid YAML: ${getErrorMessage(error).split('\n')[0]}`);
  }
}

/** `data` has either one key per config field, or the whole config under the key `config`. */
function parseDocument(data: Record<string, string>): unknown {
  if (data.config === undefined) {
    return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, parseKey(key, text)]));
  }
  if (Object.keys(data).length > 1) throw new UserError('a ConfigMap with the key "config" must have no other key');
  return parseKey('config', data.config);
}

function listIgnoredKeys(input: unknown, parsedValue: unknown, depth: number): string[] {
  if (depth === 0 || !isRecord(input) || !isRecord(parsedValue)) return [];
  return Object.entries(input).flatMap(([key, value]) => {
    if (value === null) return [];
    if (!Object.hasOwn(parsedValue, key)) return [key];
    return listIgnoredKeys(value, getOwnValue(parsedValue, key), depth - 1).map((nestedKey) => `${key}.${nestedKey}`);
  });
}

/** @throws UserError that names the invalid key. */
export function parseConfig(data: Record<string, string> = {}): ParsedConfig {
  const document = parseDocument(data);
  const result = configSchema.safeParse(document);
  if (!result.success) {
    const messages = result.error.issues.map((issue) => {
      const expectedText = issue.code === 'invalid_type' ? `of type ${issue.expected}` : issue.message;
      return `${issue.path.join('.') || 'config'} must be ${expectedText}`;
    });
    throw new UserError(messages.join('; '));
  }
  return { config: result.data, ignoredKeys: listIgnoredKeys(document, result.data, MAX_REPORTED_DEPTH) };
}
