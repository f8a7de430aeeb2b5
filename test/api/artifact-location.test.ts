import { expect, it } from 'vitest';
import {
  appendSubPath,
  buildReportedArtifact,
  buildRepositoryLocation,
  describeIncompleteLocation,
  getArtifactKey,
  getFallbackLocation,
  getSecretSelectors,
  hasLocation,
  hasLocationOrKey,
  LOCAL_STORE_ENDPOINT,
  normalizePodOutput,
  resolveArtifactLocation,
} from '../../src/api/artifacts/location.ts';

const accessKeySecret = { name: 'login', key: 'id' };
const bucket = { endpoint: 'minio:9000', bucket: 'b', accessKeySecret };
const repository = { archiveLogs: true, s3: { ...bucket, key: 'wf/pod/' } };

it.each([
  [{ s3: bucket }, '{{workflow.name}}/{{pod.name}}'],
  [{ s3: { ...bucket, keyPrefix: 'old/' } }, 'old/{{workflow.name}}/{{pod.name}}'],
  [{ gcs: { bucket: 'b', keyFormat: 'x/{{pod.name}}' } }, 'x/{{pod.name}}'],
  [{ azure: { endpoint: 'https://a', container: 'c', blobNameFormat: 'y' } }, 'y'],
  [
    { artifactory: { repoURL: 'https://a/repo', usernameSecret: accessKeySecret } },
    '/repo/{{workflow.name}}/{{pod.name}}',
  ],
])('builds a complete location from the repository %j', (store, key) => {
  const location = buildRepositoryLocation({ archiveLogs: true, ...store });
  expect([getArtifactKey(location), hasLocation(location), location?.archiveLogs]).toEqual([key, true, true]);
});

it('builds no location from a repository with no store', () => {
  expect(buildRepositoryLocation({ archiveLogs: true })).toBeUndefined();
});

it.each([
  [undefined, 'wf/pod/out.tgz'],
  [{ zip: {} }, 'wf/pod/out.zip'],
  [{ none: {} }, 'wf/pod/report'],
])('derives the key of an output with the archive %j, and reports only the key', (archive, key) => {
  const declaredArtifact = { name: 'out', path: '/work/report/', archive };
  const resolvedArtifact = resolveArtifactLocation(declaredArtifact, repository);
  expect(resolvedArtifact).toEqual({ ...declaredArtifact, s3: { ...bucket, key } });
  expect(buildReportedArtifact(declaredArtifact, resolvedArtifact)).toEqual({ ...declaredArtifact, s3: { key } });
  expect(buildReportedArtifact(declaredArtifact, resolvedArtifact, repository)).toEqual(resolvedArtifact);
});

it("moves a key-only artifact to the repository's store, and leaves a complete one unchanged", () => {
  const keyOnlyArtifact = { name: 'a', gcs: { key: 'k/' } };
  expect([hasLocation(keyOnlyArtifact), hasLocationOrKey(keyOnlyArtifact), hasLocationOrKey({ s3: {} })]).toEqual([
    false,
    true,
    false,
  ]);
  expect(resolveArtifactLocation(keyOnlyArtifact, repository)).toEqual({ name: 'a', s3: { ...bucket, key: 'k/' } });
  expect(resolveArtifactLocation(keyOnlyArtifact, undefined)).toBe(keyOnlyArtifact);
  const completeArtifact = { name: 'a', raw: { data: '' } };
  expect(resolveArtifactLocation(completeArtifact, repository)).toBe(completeArtifact);
});

const artifactSecret = { name: 'own', key: 'id' };
const azure = { endpoint: 'https://a', container: 'c', blob: 'wf', accountKeySecret: accessKeySecret };
const artifactory = { url: 'https://a/repo/wf', usernameSecret: accessKeySecret };

it.each([
  [{ s3: { bucket: 'named', key: 'k' } }, repository, { s3: { ...bucket, bucket: 'named', key: 'k' } }],
  [{ s3: { bucket: 'named' } }, repository, { s3: { ...bucket, bucket: 'named', key: 'wf/pod/a.tgz' } }],
  [{ s3: { endpoint: 'minio:9000', key: 'k' } }, repository, { s3: { ...bucket, key: 'k' } }],
  [
    { s3: { bucket: 'named', key: 'k', roleARN: 'role' } },
    repository,
    { s3: { endpoint: 'minio:9000', bucket: 'named', key: 'k', roleARN: 'role' } },
  ],
  [
    { s3: { endpoint: 'other', bucket: 'named', secretKeySecret: artifactSecret } },
    repository,
    { s3: { endpoint: 'other', bucket: 'named', secretKeySecret: artifactSecret, key: 'wf/pod/a.tgz' } },
  ],
  [
    { oss: { bucket: 'named', key: 'k' } },
    { oss: { ...bucket, key: 'wf' } },
    { oss: { ...bucket, bucket: 'named', key: 'k' } },
  ],
  [
    { gcs: { bucket: 'named' } },
    { gcs: { bucket: 'b', key: 'wf', serviceAccountKeySecret: artifactSecret } },
    { gcs: { bucket: 'named', key: 'wf/a.tgz', serviceAccountKeySecret: artifactSecret } },
  ],
  [
    { azure: { endpoint: '', container: 'named', blob: 'k' } },
    { azure },
    { azure: { ...azure, container: 'named', blob: 'k' } },
  ],
  [
    { artifactory: { url: 'https://a/named/k' } },
    { artifactory },
    { artifactory: { ...artifactory, url: 'https://a/named/k' } },
  ],
  [
    { azure: { endpoint: '', container: 'named', blob: 'k' } },
    { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'artifacts', key: 'wf' } },
    { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'named', key: 'k' } },
  ],
])('keeps the store that %j names, and reports it in full', (location, fallback, expected) => {
  const declaredArtifact = { name: 'a', ...location };
  const resolvedArtifact = resolveArtifactLocation(declaredArtifact, fallback);
  expect(resolvedArtifact).toEqual({ name: 'a', ...expected });
  expect(buildReportedArtifact(declaredArtifact, resolvedArtifact)).toEqual(resolvedArtifact);
});

it.each([
  [{ s3: { bucket: 'named', key: 'k' } }, { azure }, 'set s3.endpoint,'],
  [{ s3: { endpoint: 'other', key: 'k' } }, repository, 'set s3.bucket,'],
  [{ azure: { endpoint: '', container: 'named', blob: '' } }, undefined, 'set azure.endpoint and azure.blob,'],
  [{ artifactory: { url: 'https://other/k' } }, { artifactory }, 'set artifactory.usernameSecret,'],
  [{ s3: { key: 'k' } }, undefined, 'set an artifact repository'],
])('leaves %j incomplete, and names the missing fields', (location, fallback, expected) => {
  const resolvedArtifact = resolveArtifactLocation({ name: 'a', ...location }, fallback);
  expect(hasLocation(resolvedArtifact)).toBe(false);
  expect(describeIncompleteLocation(resolvedArtifact)).toContain(expected);
});

it('saves to the bucket that an archiveLocation names', () => {
  const archiveLocation = { s3: { bucket: 'named' } };
  const resolvedArtifact = resolveArtifactLocation({ name: 'a' }, getFallbackLocation(archiveLocation, repository));
  const expected = { name: 'a', s3: { ...bucket, bucket: 'named', key: 'wf/pod/a.tgz' } };
  expect(buildReportedArtifact({ name: 'a' }, resolvedArtifact, archiveLocation)).toEqual(expected);
  expect(getFallbackLocation({ archiveLogs: true }, repository)).toBe(repository);
});

it("finds an output in the repository's bucket if Tiphys 0.1 saved it there in spite of a named bucket", () => {
  const reportedArtifact = { name: 'a', path: '/a', s3: { bucket: 'named', key: 'k' } };
  expect(resolveArtifactLocation(normalizePodOutput(reportedArtifact), repository).s3).toEqual({ ...bucket, key: 'k' });
  const currentArtifact = resolveArtifactLocation(reportedArtifact, repository);
  expect(normalizePodOutput(currentArtifact)).toBe(currentArtifact);
});

it('adds a sub-path to a key or to the path of a URL', () => {
  expect(appendSubPath({ s3: { key: 'a/b/' } }, './c/../d/')).toEqual({ s3: { key: 'a/b/d' } });
  expect(appendSubPath({ http: { url: 'https://h/a%20b?x=1' } }, 'what? 5%').http.url).toBe(
    'https://h/a%20b/what%3F%205%25?x=1',
  );
});

it('lists the Secrets that a location reads', () => {
  expect(getSecretSelectors(repository)).toEqual([accessKeySecret]);
  expect(getSecretSelectors({ oss: { accessKeySecret, useSDKCreds: true } })).toEqual([]);
});
