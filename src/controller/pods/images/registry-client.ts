// Reads an image's entrypoint by the OCI distribution protocol.
import { UserError } from '../../../api/errors.ts';
import type { ImageCommand } from '../../../pod/build/shim.ts';
import {
  assertSuccess,
  PlainHttpError,
  type RegistryResponse,
  readDocument,
  sendRegistryRequest,
  UnreachableError,
} from './registry-http.ts';

export const DOCKER_HUB = 'docker.io';
/** Names that resolve only inside a cluster or a site, and loopback and RFC 1918 addresses. */
const PRIVATE_NAME = /^[^.]+$|\.(local|localhost|svc|internal)$/;
const PRIVATE_ADDRESS = /^((10|127)\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+$/;
const DIGEST = /^\w+:[0-9a-f]+$/;
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');
const IMAGE_NAME =
  /^(?:([\w.-]+(?:\.[\w-]+|:\d+)|localhost)\/)?([a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?(?:@(\w+:[0-9a-f]+))?$/;

export interface ImageReference {
  registry: string;
  repository: string;
  /** A tag or a digest. */
  version: string;
}

interface Manifest {
  manifests?: { digest: string; platform?: { os?: string; architecture?: string } }[];
  config?: { digest: string };
}

interface ImageConfig {
  config?: { Entrypoint?: string[] | null; Cmd?: string[] | null; User?: string };
}

export function parseImageName(image: string): ImageReference {
  const [, host = DOCKER_HUB, path, tag, digest] = IMAGE_NAME.exec(image) ?? [];
  if (!path || path.includes('..')) throw new UserError('invalid image name');
  const registry = host === 'index.docker.io' ? DOCKER_HUB : host;
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, version: digest ?? tag ?? 'latest' };
}

export function encodeLogin(username: string, password: string): string {
  return Buffer.from(`${username}:${password}`).toString('base64');
}

/** As in Argo, only a private host may use plain HTTP. Elsewhere, a downgrade would let an attacker set the command. */
function isPrivateHost({ hostname }: URL): boolean {
  return PRIVATE_NAME.test(hostname) || PRIVATE_ADDRESS.test(hostname);
}

function sendAuthorizedRequest(method: string, url: URL, authorization: string | undefined): Promise<RegistryResponse> {
  const headers = [{ name: 'accept', value: MANIFEST_TYPES }];
  if (authorization) headers.push({ name: 'authorization', value: authorization });
  return sendRegistryRequest({ method, url: url.href, headers });
}

/** Sends the requests for one image. `login` is the base64 of `user:password`. */
export class RegistryClient {
  private readonly image: ImageReference;
  private readonly basicAuthorization: string | undefined;
  private readonly host: string;
  private scheme: 'http' | 'https' | undefined;
  private authorization: string | undefined;

  constructor(image: ImageReference, login?: string) {
    this.image = image;
    this.basicAuthorization = login && `Basic ${login}`;
    this.host = image.registry === DOCKER_HUB ? 'registry-1.docker.io' : image.registry;
  }

  /**
   * Checks access to the image, and returns its current digest if the registry reports one.
   * Docker Hub counts the GET of a manifest as a pull, but not this HEAD.
   */
  async fetchDigest(): Promise<string | undefined> {
    const response = await this.requestObject('HEAD', 'manifests', this.image.version);
    response.body.destroy();
    if (response.status === 405 || response.status === 501) return undefined;
    assertSuccess(response);
    return [this.image.version, response.headers['docker-content-digest']?.[0] ?? ''].find((id) => DIGEST.test(id));
  }

  /** `version` is a tag or a digest. */
  async fetchCommand(version: string): Promise<ImageCommand> {
    let manifest = await this.fetchDocument<Manifest>('manifests', version);
    if (manifest.manifests) {
      const candidates = manifest.manifests.filter(({ platform }) => platform?.os === 'linux');
      const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
      const descriptor = candidates.find(({ platform }) => platform?.architecture === architecture) ?? candidates[0];
      manifest = await this.fetchDocument<Manifest>('manifests', descriptor?.digest ?? '');
    }
    const { config } = await this.fetchDocument<ImageConfig>('blobs', manifest.config?.digest ?? '');
    return { entrypoint: config?.Entrypoint ?? undefined, cmd: config?.Cmd ?? undefined, user: config?.User ?? '' };
  }

  private async fetchDocument<T>(kind: string, id: string): Promise<T> {
    return readDocument<T>(await this.requestObject('GET', kind, id));
  }

  private async requestObject(method: string, kind: string, id: string): Promise<RegistryResponse> {
    if (!/^[\w.:-]+$/.test(id)) throw new UserError(`${this.image.registry} sent a manifest without a valid digest`);
    const path = `/v2/${this.image.repository}/${kind}/${id}`;
    const response = await this.sendToRegistry(method, path);
    if (response.status !== 401) return response;
    response.body.destroy();
    this.authorization = await this.handleChallenge(response.headers['www-authenticate']?.join() ?? '');
    return this.sendToRegistry(method, path);
  }

  /** The first request, which has no credentials, determines the scheme. */
  private async sendToRegistry(method: string, path: string): Promise<RegistryResponse> {
    const url = new URL(`${this.scheme ?? 'https'}://${this.host}${path}`);
    const canUsePlainHttp = this.scheme === undefined && isPrivateHost(url);
    this.scheme ??= 'https';
    try {
      return await sendAuthorizedRequest(method, url, this.authorization);
    } catch (error) {
      // With no port in its name, a registry without TLS listens on port 80 and not on 443.
      const isPortClosed = error instanceof UnreachableError && !this.host.includes(':');
      if (!canUsePlainHttp || !(error instanceof PlainHttpError || isPortClosed)) throw error;
      this.scheme = 'http';
      return this.sendToRegistry(method, path);
    }
  }

  private async handleChallenge(challenge: string): Promise<string | undefined> {
    if (!/^Bearer /i.test(challenge)) return this.basicAuthorization;
    const { realm = '', service } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]),
    );
    const url = URL.parse(realm);
    if (!url) throw new UserError(`${this.image.registry} sent a Bearer challenge whose realm is not a URL`);
    if (url.protocol !== 'https:' && !(this.scheme === 'http' && isPrivateHost(url))) {
      throw new UserError(`${this.image.registry} sent a Bearer challenge whose realm does not use TLS`);
    }
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${this.image.repository}:pull`);
    const response = await sendAuthorizedRequest('GET', url, this.basicAuthorization);
    const grant = await readDocument<{ token?: string; access_token?: string }>(response);
    return `Bearer ${grant.token ?? grant.access_token}`;
  }
}
