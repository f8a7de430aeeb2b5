// The address, credentials and proxy for Temporal, from the variables and `temporal.toml` profiles of its CLI and SDKs.
import { accessSync } from 'node:fs';
import { type ClientConfigProfile, loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import type { NativeConnectionOptions } from '@temporalio/worker';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { findProxy } from '../../network/proxy.ts';

const HEADER_PREFIX = 'TEMPORAL_GRPC_META_';

export type ConnectionSettings = Pick<NativeConnectionOptions, 'tls' | 'apiKey' | 'metadata' | 'proxy'>;

export interface TemporalFlags {
  temporalAddress?: string;
  temporalNamespace?: string;
}

export interface TemporalSettings {
  address?: string;
  namespace: string;
  connection: ConnectionSettings;
}

function parseBooleanVariable(environment: NodeJS.ProcessEnv, name: string): boolean | undefined {
  const text = environment[name]?.toLowerCase();
  if (!text) return undefined;
  if (!['true', '1', 'false', '0'].includes(text)) throw new UserError(`${name} must be true or false`);
  return text === 'true' || text === '1';
}

/** envconfig treats an empty variable as set, and `TEMPORAL_TLS=TRUE` or any misspelling as false. */
function normalizeVariables(environment: NodeJS.ProcessEnv): Record<string, string> {
  if (parseBooleanVariable(environment, 'TEMPORAL_TLS_DISABLE_HOST_VERIFICATION'))
    throw new UserError(
      'TEMPORAL_TLS_DISABLE_HOST_VERIFICATION is not supported: set TEMPORAL_TLS_SERVER_NAME to the name in the certificate',
    );
  const entries = Object.entries({
    ...environment,
    TEMPORAL_TLS: parseBooleanVariable(environment, 'TEMPORAL_TLS')?.toString(),
    TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: undefined,
    // A Secret created from a file often ends in a newline, which is invalid in a header.
    TEMPORAL_API_KEY: environment.TEMPORAL_API_KEY?.trim(),
  });
  // An empty header variable removes that header from the profile.
  return Object.fromEntries(
    entries.flatMap(([name, value = '']) => (value || name.startsWith(HEADER_PREFIX) ? [[name, value]] : [])),
  );
}

/** envconfig throws a TypeError for a file without profiles, which is valid. */
function loadFileProfile(variables: Record<string, string>): ClientConfigProfile | undefined {
  try {
    return loadClientConfigProfile({ overrideEnvVars: variables, disableEnv: true });
  } catch (error) {
    // The default file may be in a home directory that this user cannot read.
    const isUnreadable = /^(EACCES|ENOTDIR)$/.test((error as NodeJS.ErrnoException).code ?? '');
    if (!(error instanceof TypeError) && (!isUnreadable || variables.TEMPORAL_CONFIG_FILE)) throw error;
    if (variables.TEMPORAL_PROFILE) throw new Error(`there is no profile '${variables.TEMPORAL_PROFILE}'`);
    return undefined;
  }
}

function loadProfile(variables: Record<string, string>, address: string | undefined): ClientConfigProfile {
  const { TEMPORAL_CONFIG_FILE: configFile, TEMPORAL_PROFILE: profileName } = variables;
  // envconfig ignores a missing file.
  if (configFile) accessSync(configFile);
  const fileProfile = loadFileProfile(variables);
  const fileAddress = fileProfile?.address;
  // The credentials of a profile that was not selected must not be sent to another server.
  const isForOtherServer = !configFile && !profileName && address && fileAddress && address !== fileAddress;
  return loadClientConfigProfile({
    overrideEnvVars: variables,
    disableFile: !fileProfile || Boolean(isForOtherServer),
  });
}

function toConnectionSettings(profile: ClientConfigProfile): ConnectionSettings {
  if (Boolean(profile.tls?.clientCert) !== Boolean(profile.tls?.clientKey))
    throw new Error('the client certificate and its key must be set together');
  const { tls = false, apiKey } = toClientOptions(profile).connectionOptions;
  // envconfig replaces only the first underscore of a header's name.
  const headers = Object.entries(profile.grpcMeta ?? {}).map(([name, value]) => [name.replaceAll('_', '-'), value]);
  return { tls, apiKey, metadata: Object.fromEntries(headers) };
}

/** A TOML syntax error quotes the surrounding lines, which may contain an API key. */
function describeConfigError(error: unknown): string {
  const [firstLine = ''] = getErrorMessage(error).split('\n');
  return error instanceof Error && 'line' in error ? `${firstLine}, at line ${error.line}` : firstLine;
}

/** As in Go's gRPC, HTTPS_PROXY applies to `address` with or without TLS. */
function findTemporalProxy(address: string, environment: NodeJS.ProcessEnv): ConnectionSettings['proxy'] {
  const url = URL.parse(`https://${address}`);
  const proxy = url && findProxy(url, environment);
  if (!proxy) return undefined;
  if (proxy.protocol !== 'http:') {
    throw new UserError(`Temporal's SDK needs an http: proxy; change HTTPS_PROXY, or add ${url.hostname} to NO_PROXY`);
  }
  const [username, password] = [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)];
  const basicAuth = username ? { username, password } : undefined;
  return { type: 'http-connect', targetHost: `${proxy.hostname}:${proxy.port || 80}`, basicAuth };
}

/** `flags` override the variables, which override the profile. Each call reads the files again. */
export function loadTemporalSettings(flags: TemporalFlags, environment: NodeJS.ProcessEnv): TemporalSettings {
  const variables = normalizeVariables(environment);
  let profile: ClientConfigProfile;
  let connection: ConnectionSettings;
  try {
    profile = loadProfile(variables, flags.temporalAddress || variables.TEMPORAL_ADDRESS);
    connection = toConnectionSettings(profile);
  } catch (error) {
    const configFile = variables.TEMPORAL_CONFIG_FILE ?? 'temporal.toml';
    throw new UserError(`invalid Temporal settings in TEMPORAL_* or ${configFile}: ${describeConfigError(error)}`);
  }
  const address = flags.temporalAddress || profile.address;
  const proxy = address ? findTemporalProxy(address, environment) : undefined;
  const namespace = flags.temporalNamespace || profile.namespace || 'default';
  return { address, namespace, connection: { ...connection, proxy } };
}
