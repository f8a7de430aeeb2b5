// The client library's KubeConfig loads every generated API class (75 MB, 0.5 s), so only ExecAuth is used.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import { UserError } from '../api/errors.ts';
import { parseYaml } from '../api/yaml/parse.ts';
import { parseProxyUrl } from '../network/proxy.ts';
import type { Credentials, Endpoint } from './endpoint.ts';
import { getDefaultKubeconfigPath } from './kubeconfig-path.ts';

/** A cluster, user or context, with the base directory of its relative paths. */
interface Entry {
  fields: Record<string, unknown>;
  directory: string;
}

type Section = 'cluster' | 'user' | 'context';
type Document = { 'current-context'?: string } & Partial<Record<`${Section}s`, Record<string, unknown>[]>>;

interface KubeconfigFile {
  document: Document;
  directory: string;
}

interface ResolvedContext extends Record<Section, Entry> {
  contextName: string;
}

export interface ContextEndpoint extends Endpoint {
  context: string;
  namespace?: string;
}

const UNSUPPORTED_FIELDS = ['auth-provider', 'username', 'as-groups'];

async function readKubeconfig(file: string): Promise<KubeconfigFile> {
  const source = await readFile(file, 'utf8').catch((error: Error): never => {
    throw new UserError(
      `cannot read the kubeconfig: ${error.message}; set KUBECONFIG to the cluster's kubeconfig file`,
    );
  });
  try {
    return { document: (parseYaml(source) ?? {}) as Document, directory: path.dirname(file) };
  } catch (error) {
    throw new UserError(`the kubeconfig ${file} is not YAML: ${(error as Error).message}`);
  }
}

/** As in kubectl, the first of `files` that defines `name` takes precedence. */
function findEntry(files: KubeconfigFile[], section: Section, name: string): Entry {
  for (const { document, directory } of files) {
    const item = document[`${section}s`]?.find((candidate) => candidate.name === name);
    if (!item) continue;
    const fields = (item[section] ?? {}) as Entry['fields'];
    const field = UNSUPPORTED_FIELDS.find((key) => fields[key]);
    if (field) throw new UserError(`the kubeconfig's ${section} "${name}" uses ${field}, which is not supported`);
    return { fields, directory };
  }
  throw new UserError(`the kubeconfig has no ${section} named "${name}"`);
}

function getStringField(entry: Entry, field: string): string | undefined {
  const value = entry.fields[field];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

async function readFileField(entry: Entry, field: string): Promise<string | undefined> {
  const file = getStringField(entry, field);
  if (file === undefined) return undefined;
  return readFile(path.resolve(entry.directory, file), 'utf8').catch((error: Error): never => {
    throw new UserError(`cannot read the kubeconfig's ${field}: ${error.message}`);
  });
}

async function readPemField(entry: Entry, field: string): Promise<string | undefined> {
  const data = getStringField(entry, `${field}-data`);
  return data === undefined ? readFileField(entry, field) : Buffer.from(data, 'base64').toString();
}

async function readCredentials({ cluster, user }: ResolvedContext, plugin: ExecAuth): Promise<Credentials> {
  const token = (await readFileField(user, 'tokenFile'))?.trim() ?? getStringField(user, 'token');
  const impersonatedUser = getStringField(user, 'as');
  const credentials: Credentials = {
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(impersonatedUser && { 'Impersonate-User': impersonatedUser }),
    },
    cert: await readPemField(user, 'client-certificate'),
    key: await readPemField(user, 'client-key'),
    ca: await readPemField(cluster, 'certificate-authority'),
  };
  if (user.fields.exec) await plugin.applyAuthentication({ name: 'user', exec: user.fields.exec }, credentials);
  return credentials;
}

async function readContext(searchPath?: string, requestedContext?: string): Promise<ResolvedContext> {
  const paths = (searchPath || getDefaultKubeconfigPath()).split(path.delimiter).filter(Boolean);
  const files = await Promise.all((paths.some(existsSync) ? paths.filter(existsSync) : paths).map(readKubeconfig));
  const contextName = requestedContext ?? files.map(({ document }) => document['current-context']).find(Boolean);
  if (contextName === undefined) throw new UserError(`the kubeconfig ${paths.join(', ')} has no current-context`);

  const context = findEntry(files, 'context', contextName);
  const cluster = findEntry(files, 'cluster', getStringField(context, 'cluster') ?? '');
  const userName = getStringField(context, 'user');
  const user = userName === undefined ? { fields: {}, directory: '' } : findEntry(files, 'user', userName);
  return { contextName, context, cluster, user };
}

/** `searchPath` has the format of `KUBECONFIG`. As in kubectl, some of its files may be missing. */
export async function loadKubeconfigEndpoint(searchPath?: string, requestedContext?: string): Promise<ContextEndpoint> {
  let resolvedContext = await readContext(searchPath, requestedContext);
  const { contextName, context, cluster } = resolvedContext;
  const server = getStringField(cluster, 'server') ?? '';
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new UserError(`the kubeconfig's server "${server}" is not an http or https URL`);
  }
  const proxyUrl = getStringField(cluster, 'proxy-url');
  const plugin = new ExecAuth();
  return {
    context: contextName,
    namespace: getStringField(context, 'namespace'),
    server,
    proxy: proxyUrl === undefined ? undefined : parseProxyUrl(proxyUrl, "the kubeconfig's proxy-url"),
    tls: {
      ca: await readPemField(cluster, 'certificate-authority'),
      servername: getStringField(cluster, 'tls-server-name'),
      rejectUnauthorized: cluster.fields['insecure-skip-tls-verify'] !== true,
    },
    async getCredentials(): Promise<Credentials> {
      // The files may be partially written, or may now name another server, whose credentials must not be sent here.
      const currentContext = await readContext(searchPath, contextName).catch(() => undefined);
      if (currentContext && getStringField(currentContext.cluster, 'server') === server)
        resolvedContext = currentContext;
      return readCredentials(resolvedContext, plugin);
    },
  };
}
