// Artifact locations: keys, repositories and the Secrets that a location needs.
import type { Artifact, ArtifactLocation, ArtifactRepository, SecretKeySelector } from '../index.ts';

/** The fields that make a location complete, by store. A location that sets several stores uses the first of these. */
const REQUIRED_FIELDS = {
  artifactory: ['url', 'usernameSecret'],
  azure: ['endpoint', 'container', 'blob'],
  git: ['repo'],
  gcs: ['bucket', 'key'],
  hdfs: ['addresses'],
  http: ['url'],
  oss: ['endpoint', 'bucket', 'key'],
  raw: [],
  s3: ['endpoint', 'bucket', 'key'],
  plugin: ['name', 'configuration', 'key'],
} as const;
export type StoreKind = keyof typeof REQUIRED_FIELDS;
const STORE_KINDS = Object.keys(REQUIRED_FIELDS) as StoreKind[];

/** A reserved host name. In a local run it is the S3 endpoint of the run's artifact directory. */
export const LOCAL_STORE_ENDPOINT = 'local.tiphys.invalid';

/** The fields that select an identity. A location that sets one of them inherits none of them. */
const CREDENTIAL_FIELDS = [
  ...['accessKeySecret', 'secretKeySecret', 'sessionTokenSecret', 'securityToken', 'roleARN', 'useSDKCreds'],
  ...['accountKeySecret', 'serviceAccountKeySecret', 'usernameSecret', 'passwordSecret'],
];
const DEFAULT_KEY_FORMAT = '{{workflow.name}}/{{pod.name}}';
const URL_PATTERN = /^(?<origin>[a-z][a-z0-9+.-]*:\/\/[^/?#]*)?(?<path>[^?#]*)(?<suffix>.*)$/is;

export function getStoreKind(location: ArtifactLocation | undefined): StoreKind | undefined {
  return STORE_KINDS.find((kind) => location?.[kind]);
}

/** Joins and normalizes `parts`: no empty or `.` segment, `..` resolved, and no trailing slash. */
export function joinKey(...parts: string[]): string {
  const joinedKey = parts.filter((part) => part !== '').join('/');
  const segments: string[] = [];
  for (const segment of joinedKey.split('/')) {
    if (segment === '..' && segments.length > 0 && segments.at(-1) !== '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return (joinedKey.startsWith('/') ? '/' : '') + segments.join('/');
}

/** Undefined for an empty key, and for `git` and `raw`, which have none. The key of a URL is its path, as written. */
export function getArtifactKey(location: ArtifactLocation | undefined): string | undefined {
  const kind = getStoreKind(location);
  if (location === undefined || kind === undefined || kind === 'git' || kind === 'raw') return undefined;
  if (kind === 'azure') return location.azure?.blob || undefined;
  if (kind === 'hdfs') return location.hdfs?.path || undefined;
  if (kind === 'http' || kind === 'artifactory') {
    return URL_PATTERN.exec(location[kind]?.url ?? '')?.groups?.path || undefined;
  }
  return location[kind]?.key || undefined;
}

/** Returns a copy with `key`, or `location` itself if its store has no keys. */
function replaceArtifactKey<T extends ArtifactLocation>(location: T, key: string): T {
  const kind = getStoreKind(location);
  if (kind === undefined || kind === 'git' || kind === 'raw') return location;
  if (kind === 'azure') return { ...location, azure: { ...location.azure, blob: key } };
  if (kind === 'hdfs') return { ...location, hdfs: { ...location.hdfs, path: key } };
  if (kind === 'http' || kind === 'artifactory') {
    return { ...location, [kind]: { ...location[kind], url: replaceUrlPath(location[kind]?.url ?? '', key) } };
  }
  return { ...location, [kind]: { ...location[kind], key } };
}

function replaceUrlPath(url: string, path: string): string {
  const { origin = '', suffix = '' } = URL_PATTERN.exec(url)?.groups ?? {};
  const separator = origin !== '' && !path.startsWith('/') ? '/' : '';
  return `${origin}${separator}${path.replace(/[?# ]|%(?![0-9a-f]{2})/gi, encodeURIComponent)}${suffix}`;
}

/** Returns true if `location` is complete, and so needs no repository. */
export function hasLocation(location: ArtifactLocation | undefined): boolean {
  const kind = getStoreKind(location);
  if (!kind) return false;
  const store = location?.[kind] as Record<string, { length?: number } | undefined>;
  return REQUIRED_FIELDS[kind].every((field) => store[field] && store[field].length !== 0);
}

export function hasLocationOrKey(location: ArtifactLocation | undefined): boolean {
  return hasLocation(location) || getArtifactKey(location) !== undefined;
}

/** Returns `artifact` unchanged if it has no key. */
export function appendSubPath<T extends ArtifactLocation>(artifact: T, subPath: string): T {
  const key = getArtifactKey(artifact);
  return key === undefined ? artifact : replaceArtifactKey(artifact, joinKey(key, subPath));
}

/** The location's key is the repository's key format, with its tags unresolved. It includes `archiveLogs`. */
export function buildRepositoryLocation(repository: ArtifactRepository | undefined): ArtifactLocation | undefined {
  const store = repository && buildStoreLocation(repository);
  if (store === undefined || repository?.archiveLogs === undefined) return store;
  return { archiveLogs: repository.archiveLogs, ...store };
}

function buildStoreLocation(repository: ArtifactRepository): ArtifactLocation | undefined {
  if (repository.artifactory) {
    const { repoURL = '', keyFormat, ...secrets } = repository.artifactory;
    return { artifactory: { ...secrets, url: `${repoURL.replace(/\/$/, '')}/${keyFormat || DEFAULT_KEY_FORMAT}` } };
  }
  if (repository.azure) {
    const { blobNameFormat, ...container } = repository.azure;
    return { azure: { ...container, blob: blobNameFormat || DEFAULT_KEY_FORMAT } };
  }
  if (repository.gcs) return { gcs: moveFormatToKey(repository.gcs) };
  if (repository.hdfs) {
    const { pathFormat, ...cluster } = repository.hdfs;
    return { hdfs: { ...cluster, path: pathFormat || DEFAULT_KEY_FORMAT } };
  }
  if (repository.oss) return { oss: moveFormatToKey(repository.oss) };
  if (repository.plugin) return { plugin: moveFormatToKey(repository.plugin) };
  if (repository.s3) {
    const { keyPrefix = '', ...bucket } = repository.s3;
    return { s3: moveFormatToKey(bucket, joinKey(keyPrefix, DEFAULT_KEY_FORMAT)) };
  }
  return undefined;
}

function moveFormatToKey<T extends { keyFormat?: string }>(
  { keyFormat, ...store }: T,
  defaultFormat: string = DEFAULT_KEY_FORMAT,
): Omit<T, 'keyFormat'> & { key: string } {
  return { ...store, key: keyFormat || defaultFormat };
}

/** Returns the server and the bucket or container. Argo's clients write "" for one that is unset. */
function getStoreAddress(location: ArtifactLocation | undefined): { endpoint?: string; bucket?: string } {
  const kind = getStoreKind(location);
  if (kind === 'artifactory') return { endpoint: URL_PATTERN.exec(location?.artifactory?.url ?? '')?.groups?.origin };
  if (kind === 'azure') return { endpoint: location?.azure?.endpoint, bucket: location?.azure?.container };
  if (kind === 'gcs') return { bucket: location?.gcs?.bucket };
  if (kind === 'oss' || kind === 's3')
    return { endpoint: location?.[kind]?.endpoint, bucket: location?.[kind]?.bucket };
  return {};
}

/** Returns true if `location` names a server or a bucket, which no repository may replace. */
function hasStoreAddress(location: ArtifactLocation | undefined): boolean {
  return Object.values(getStoreAddress(location)).some(Boolean);
}

/** Fills the unset fields of `location` from `fallback`, if both are on the same server. */
function inheritStoreFields<T extends ArtifactLocation>(location: T, fallback: ArtifactLocation): T {
  const kind = getStoreKind(location);
  const { endpoint, bucket } = getStoreAddress(location);
  // A local run's directory substitutes for a repository of any kind.
  if (!endpoint && fallback.s3?.endpoint === LOCAL_STORE_ENDPOINT) {
    return { ...omitLocation(location), s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket } };
  }
  if (kind === undefined || kind !== getStoreKind(fallback)) return location;
  if (endpoint && endpoint !== getStoreAddress(fallback).endpoint) return location;
  const declaredFields = Object.entries(location[kind] ?? {}).filter(([, value]) => value !== '');
  const hasCredentials = declaredFields.some(([field, value]) => value && CREDENTIAL_FIELDS.includes(field));
  const inheritedFields = Object.entries(fallback[kind] ?? {}).filter(
    ([field]) => !(hasCredentials && CREDENTIAL_FIELDS.includes(field)),
  );
  return { ...location, [kind]: Object.fromEntries([...inheritedFields, ...declaredFields]) };
}

/** Returns the defaults for a template's artifacts: `archiveLocation` if it names a store, otherwise `repository`. */
export function getFallbackLocation(
  archiveLocation: ArtifactLocation | undefined,
  repository: ArtifactLocation | undefined,
): ArtifactLocation | undefined {
  if (hasLocation(archiveLocation)) return archiveLocation;
  if (!archiveLocation || !repository || !hasStoreAddress(archiveLocation)) return repository;
  const key = getArtifactKey(archiveLocation) ?? getArtifactKey(repository) ?? '';
  return replaceArtifactKey(inheritStoreFields(archiveLocation, repository), key);
}

/**
 * Completes the location of `artifact`. A key-only artifact moves to the store of `fallback`; one that names a bucket
 * keeps it, and inherits the endpoint and credentials. One with no key gets `fileName` under the key of `fallback`.
 * The result is incomplete if `fallback` cannot complete it.
 */
export function resolveArtifactLocation(
  artifact: Artifact,
  fallback: ArtifactLocation | undefined,
  fileName: string = getDefaultFileName(artifact),
): Artifact {
  const kind = getStoreKind(fallback);
  if (hasLocation(artifact) || fallback === undefined || kind === undefined) return artifact;
  const key = getArtifactKey(artifact) ?? joinKey(getArtifactKey(fallback) ?? '', fileName);
  if (hasStoreAddress(artifact)) return replaceArtifactKey(inheritStoreFields(artifact, fallback), key);
  return replaceArtifactKey({ ...omitLocation(artifact), [kind]: fallback[kind] }, key);
}

export function describeIncompleteLocation(location: ArtifactLocation): string {
  const kind = getStoreKind(location);
  if (!hasStoreAddress(location)) return 'set its location, or set an artifact repository';
  const { endpoint, bucket } = getStoreAddress(location);
  const missingFields = [
    !endpoint && kind !== 'gcs' && 'endpoint',
    !bucket && ((kind === 'artifactory' && 'usernameSecret') || (kind === 'azure' ? 'container' : 'bucket')),
    getArtifactKey(location) === undefined && (kind === 'azure' ? 'blob' : 'key'),
  ].flatMap((field) => (field ? `${kind}.${field}` : []));
  return `set ${missingFields.join(' and ')}, since no artifact repository is on the same ${kind} server`;
}

/**
 * Returns where a pod's `output` is stored. Argo and Tiphys 0.1 ignored the bucket of an incomplete location, saved to
 * the repository's, and reported the location as declared. A current executor reports such a location in full.
 */
export function normalizePodOutput(output: Artifact): Artifact {
  const [kind, key] = [getStoreKind(output), getArtifactKey(output)];
  // An output with no path comes from a stub, not from an executor.
  if (!kind || !key || !output.path || hasLocation(output) || !hasStoreAddress(output)) return output;
  return replaceArtifactKey({ ...omitLocation(output), [kind]: {} }, key);
}

function getDefaultFileName({ name, path = '', archive }: Artifact): string {
  if (archive?.none) return joinKey(path).split('/').at(-1) || name;
  return archive?.zip ? `${name}.zip` : `${name}.tgz`;
}

function omitLocation<T extends ArtifactLocation>(artifact: T): T {
  const copy = { ...artifact };
  for (const kind of STORE_KINDS) delete copy[kind];
  return copy;
}

/**
 * Returns `output` for a node's status: its declaration plus the key of `savedOutput`. The repository is omitted, so
 * that later steps and Argo's clients complete the key from the workflow's repository. The full location is returned
 * for an artifact in an `archive` location, which other steps cannot read, and for one that names a bucket, which
 * Argo's clients would replace with the repository's.
 */
export function buildReportedArtifact(output: Artifact, savedOutput: Artifact, archive?: ArtifactLocation): Artifact {
  const kind = getStoreKind(savedOutput);
  if ([output, archive].some((location) => hasLocation(location) || hasStoreAddress(location))) return savedOutput;
  if (hasLocationOrKey(output) || kind === undefined) return output;
  return replaceArtifactKey({ ...omitLocation(output), [kind]: {} }, getArtifactKey(savedOutput) ?? '');
}

export function getSecretSelectors(location: ArtifactLocation | undefined): SecretKeySelector[] {
  const { artifactory, azure, gcs, git, http, oss, s3 } = location ?? {};
  const { basicAuth, clientCert, oauth2 } = http?.auth ?? {};
  const selectors = [
    ...[s3?.accessKeySecret, s3?.secretKeySecret, s3?.sessionTokenSecret, s3?.caSecret],
    s3?.encryptionOptions?.serverSideCustomerKeySecret,
    gcs?.serviceAccountKeySecret,
    ...(azure?.useSDKCreds ? [] : [azure?.accountKeySecret]),
    ...(oss?.useSDKCreds ? [] : [oss?.accessKeySecret, oss?.secretKeySecret]),
    ...[git?.usernameSecret, git?.passwordSecret, git?.sshPrivateKeySecret],
    ...[artifactory?.usernameSecret, artifactory?.passwordSecret],
    ...[basicAuth?.usernameSecret, basicAuth?.passwordSecret],
    ...[clientCert?.clientCertSecret, clientCert?.clientKeySecret],
    ...[oauth2?.clientIDSecret, oauth2?.clientSecretSecret, oauth2?.tokenURLSecret],
  ];
  return selectors.filter((selector): selector is SecretKeySelector => Boolean(selector?.name));
}
