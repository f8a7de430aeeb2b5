// Resolves an image's default command from the config, or else from its registry with the pod's pull secrets.

import { LRUCache } from 'lru-cache';
import { type Cluster, ClusterError, type KubeObject, type ResourceType } from '../../../api/cluster.ts';
import { getErrorMessage, ignoreStatusCodes, TransientError, UserError } from '../../../api/errors.ts';
import type { Secret } from '../../../api/index.ts';
import { getOwnValue } from '../../../api/json/values.ts';
import { SECRETS, SERVICE_ACCOUNTS } from '../../../api/resources.ts';
import type { PodBuildState } from '../../../pod/build/build-state.ts';
import type { ImageCommand } from '../../../pod/build/shim.ts';
import { fetchCloudLogin, isCloudRegistry } from './cloud-logins.ts';
import { DOCKER_HUB, encodeLogin, type ImageReference, parseImageName, RegistryClient } from './registry-client.ts';
import { AccessDeniedError, UnreachableError } from './registry-http.ts';

const MAX_CACHE_ENTRIES = 4096;
/** A tag can move, so its digest is checked again after this long. */
const TAG_TTL_MS = 60_000;
/** Shorter than the remaining lifetime of any token that a cloud issues. */
const CLOUD_LOGIN_TTL_MS = 3 * 60_000;
/** How long a workflow retries a registry that is unreachable, and one that responds with 429 or 5xx. */
const UNREACHABLE_TIMEOUT_MS = 2 * 60_000;
const TRANSIENT_TIMEOUT_MS = 60 * 60_000;

/** An array result is the entrypoint. */
export type InspectImage = (image: string) => Promise<string[] | ImageCommand>;

type Logins = Record<string, { auth?: string; username?: string; password?: string }>;

interface LookupRequest {
  image: string;
  namespace: string;
  serviceAccount: string;
  pullSecrets: string[];
}

function parseLogins(secret: Secret | undefined): Logins {
  const { '.dockerconfigjson': configJson, '.dockercfg': legacyJson } = secret?.data ?? {};
  try {
    const document = JSON.parse(Buffer.from(configJson ?? legacyJson ?? '', 'base64').toString());
    return (configJson ? document.auths : document) ?? {};
  } catch {
    // The kubelet also ignores a malformed Secret.
    return {};
  }
}

/** `key` is a host, optionally with a scheme, a path or a leading `*.`. */
function matchesImage(key: string, { registry, repository }: ImageReference): boolean {
  const scope = key.replace(/^https?:\/\/|\/(v[12]\/?)?$/g, '').replace(/^(index|registry-1)\.docker\.io/, DOCKER_HUB);
  const host = scope.startsWith('*.') ? registry.replace(/^[^.]+/, '*') : registry;
  return `${host}/${repository}/`.startsWith(`${scope}/`);
}

export class ImageCommandResolver {
  /** Keyed by namespace and pull secrets too, so that only a pod with access to an image receives its command. */
  private readonly commandsByRequest = new LRUCache<string, ImageCommand, LookupRequest>({
    max: MAX_CACHE_ENTRIES,
    ttl: TAG_TTL_MS,
    noDeleteOnFetchRejection: true,
    ignoreFetchAbort: true,
    perf: { now: (): number => Date.now() },
    ttlResolution: 0,
    fetchMethod: (_key, staleCommand, { context }): Promise<ImageCommand> =>
      this.queryRegistry(context).catch((error: unknown) => {
        // A node that has the image cached can start it during a registry outage.
        if (staleCommand && error instanceof TransientError) return staleCommand;
        throw error;
      }),
  });
  /** A digest's content never changes, so these entries do not expire. */
  private readonly commandsByDigest = new LRUCache<string, ImageCommand, () => Promise<ImageCommand>>({
    max: MAX_CACHE_ENTRIES,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _staleCommand, { context: fetchCommand }): Promise<ImageCommand> => fetchCommand(),
  });
  private readonly cloudLogins = new LRUCache<string, string>({
    max: MAX_CACHE_ENTRIES,
    ttl: CLOUD_LOGIN_TTL_MS,
    fetchMethod: (registry): Promise<string> => fetchCloudLogin(registry),
  });
  /** Keyed by workflow UID and image. */
  private readonly outageStartTimesMs = new LRUCache<string, number>({ max: 65_536, memoMethod: () => Date.now() });
  private readonly cluster: Cluster;
  private readonly inspectImage?: InspectImage;

  constructor(cluster: Cluster, inspectImage?: InspectImage) {
    this.cluster = cluster;
    this.inspectImage = inspectImage;
  }

  async resolveCommand(image: string, { config, owner, spec }: PodBuildState): Promise<ImageCommand> {
    const configuredCommand = getOwnValue(config.images ?? {}, image);
    if (configuredCommand) return configuredCommand;
    const request: LookupRequest = {
      image,
      namespace: owner.namespace,
      serviceAccount: spec.serviceAccountName || 'default',
      pullSecrets: (spec.imagePullSecrets ?? []).flatMap(({ name }) => name ?? []),
    };
    const outageKey = `${owner.uid} ${image}`;
    try {
      const command = await (this.inspectImage?.(image) ??
        this.commandsByRequest.forceFetch(JSON.stringify(request), { context: request }));
      this.outageStartTimesMs.delete(outageKey);
      return Array.isArray(command) ? { entrypoint: command } : command;
    } catch (error) {
      if (error instanceof ClusterError) throw error;
      const isTransient = error instanceof TransientError;
      const timeoutMs = error instanceof UnreachableError ? UNREACHABLE_TIMEOUT_MS : TRANSIENT_TIMEOUT_MS;
      const hasTimedOut = isTransient && Date.now() - this.outageStartTimesMs.memo(outageKey) >= timeoutMs;
      const cause = getErrorMessage(error) + (hasTimedOut ? ` (retried for ${timeoutMs / 60_000} minutes)` : '');
      throw new (isTransient && !hasTimedOut ? TransientError : UserError)(
        `failed to look-up entrypoint/cmd for image "${image}": ${cause}. ` +
          'Set the container\'s command, or list the image under "images" in the controller ConfigMap',
      );
    }
  }

  private async queryRegistry({ image, namespace, serviceAccount, pullSecrets }: LookupRequest): Promise<ImageCommand> {
    const reference = parseImageName(image);
    // Argo's default role cannot read Secrets, and public images need none.
    const getReadableObject = <T extends KubeObject>(type: ResourceType<T>, name: string): Promise<T | undefined> =>
      this.cluster.get(type, { namespace, name }).catch(ignoreStatusCodes(403));
    const account = await getReadableObject(SERVICE_ACCOUNTS, serviceAccount);
    const secretNames = [...pullSecrets, ...(account?.imagePullSecrets ?? []).flatMap(({ name }) => name ?? [])];
    const secrets = await Promise.all(secretNames.map((name) => getReadableObject(SECRETS, name)));
    const logins = secrets
      .flatMap((secret) => Object.entries(parseLogins(secret)))
      .filter(([key]) => matchesImage(key, reference))
      .map(([, { auth, username = '', password = '' }]) => auth || encodeLogin(username, password));
    for (const login of logins) {
      try {
        return await this.fetchCommand(reference, login);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
      }
    }
    try {
      return await this.fetchCommand(reference);
    } catch (error) {
      if (!(error instanceof AccessDeniedError && isCloudRegistry(reference.registry))) throw error;
      const login = await this.cloudLogins.forceFetch(reference.registry).catch((loginError: unknown): never => {
        if (!(loginError instanceof UserError)) throw loginError;
        throw new UserError(`${error.message}, and ${loginError.message}`);
      });
      return this.fetchCommand(reference, login);
    }
  }

  private async fetchCommand(reference: ImageReference, login?: string): Promise<ImageCommand> {
    const client = new RegistryClient(reference, login);
    const digest = await client.fetchDigest();
    if (digest === undefined) return client.fetchCommand(reference.version);
    const key = `${reference.registry}/${reference.repository}@${digest}`;
    return this.commandsByDigest.forceFetch(key, { context: () => client.fetchCommand(digest) });
  }
}
