import { createCipheriv, createHash } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import type { Artifact, ArtifactLocation } from '../../src/api/index.ts';
import {
  type ArtifactEnvironment,
  deleteArtifact,
  listArtifact,
  loadArtifact,
  saveArtifact,
} from '../../src/artifacts/index.ts';

export const MIB = 1024 * 1024;
export const NO_ARCHIVE = { none: {} };
const SPECIAL_FILE_NAMES = [
  'a b',
  '-rf',
  'é日本',
  'x+y=z&w',
  '100%25',
  'what?#',
  `it's "q"`,
  '__proto__',
  'n'.repeat(200),
];

export function createTempDirectory(): string {
  const directory = fs.mkdtempSync(path.join(tmpdir(), 'tiphys-artifact-'));
  onTestFinished(() => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Returns deterministic, incompressible bytes. */
export function generateBytes(sizeBytes: number): Buffer {
  return createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(sizeBytes));
}

export function computeDigest(bytes: Buffer): string {
  return createHash('sha1').update(bytes).digest('hex');
}

export function createFile(content: string | Buffer, name = 'file'): string {
  return path.join(createDirectory({ [name]: content }), name);
}

export function createDirectory(files: Record<string, string | Buffer>): string {
  const directory = path.join(createTempDirectory(), 'data');
  fs.mkdirSync(directory);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(directory, name)), { recursive: true });
    fs.writeFileSync(path.join(directory, name), content);
  }
  return directory;
}

export function readFiles(directory: string): Record<string, string> {
  const names = fs.readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => fs.lstatSync(path.join(directory, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, fs.readFileSync(path.join(directory, name), 'utf8')]));
}

/** With `ENVIRONMENT`, the selected Secret's value is `value`. */
export function selectSecret(value: string) {
  return { name: 'secret', key: value };
}

export const ENVIRONMENT: ArtifactEnvironment = { readSecret: async ({ key }) => key, retryDelaysMs: [1, 1] };

export async function loadTestArtifact(artifact: Omit<Artifact, 'name'>, environment = ENVIRONMENT): Promise<string> {
  const destination = path.join(createTempDirectory(), 'in', 'put');
  await loadArtifact({ name: 'sample', ...artifact }, destination, environment);
  return destination;
}

export async function saveTestArtifact(
  artifact: Omit<Artifact, 'name'>,
  source: string,
  environment = ENVIRONMENT,
): Promise<Artifact> {
  const namedArtifact = { name: 'sample', ...artifact };
  await saveArtifact(namedArtifact, source, environment);
  return namedArtifact;
}

/** Defines the tests that every store with keys and directories must pass. */
export function testStoreContract(buildLocation: (key: string) => ArtifactLocation, environment = ENVIRONMENT) {
  const listKeys = (key: string) => listArtifact({ name: 'sample', ...buildLocation(key) }, environment);

  it.each([0, 1, 8 * MIB, 17 * MIB + 3])('round-trips a file of %i bytes', async (sizeBytes) => {
    const bytes = generateBytes(sizeBytes);
    const artifact = await saveTestArtifact(
      { ...buildLocation(`size/${sizeBytes}`), archive: NO_ARCHIVE },
      createFile(bytes),
      environment,
    );
    expect(computeDigest(fs.readFileSync(await loadTestArtifact(artifact, environment)))).toBe(computeDigest(bytes));
  });

  it.each([{ tar: {} }, { zip: {} }, NO_ARCHIVE])('round-trips special file names saved as %j', async (archive) => {
    const files = Object.fromEntries([...SPECIAL_FILE_NAMES, 'deep/er/file'].map((name) => [name, name]));
    const artifact = await saveTestArtifact(
      { ...buildLocation(`odd/${Object.keys(archive)}`), archive },
      createDirectory(files),
      environment,
    );
    expect(Object.entries(readFiles(await loadTestArtifact(artifact, environment))).sort()).toEqual(
      Object.entries(files).sort(),
    );
  });

  it('distinguishes a directory from a sibling with the same prefix', async () => {
    const source = createDirectory({ 'sub/f': 'in', 'sub/more/g': 'in', 'sub2/h': 'out' });
    await saveTestArtifact({ ...buildLocation('apart'), archive: NO_ARCHIVE }, source, environment);
    expect(readFiles(await loadTestArtifact(buildLocation('apart/sub'), environment))).toEqual({
      f: 'in',
      'more/g': 'in',
    });
    expect(await listKeys('apart/sub/')).toEqual(['apart/sub/f', 'apart/sub/more/g']);
    expect(await listKeys('apart/sub/f')).toEqual([]);

    await deleteArtifact({ name: 'sample', ...buildLocation('apart/sub'), archive: NO_ARCHIVE }, environment);
    expect(await listKeys('apart')).toEqual(['apart/sub2/h']);
  });

  it('preserves empty directories and symbolic links with archive: none, and deletes them', async () => {
    const source = createDirectory({ 'sub/file': 'data' });
    fs.mkdirSync(path.join(source, 'empty/nested'), { recursive: true });
    const links = { 'sub/relative': 'file', directory: 'sub', absolute: '/no/such/é' };
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, path.join(source, name));
    const artifact = await saveTestArtifact({ ...buildLocation('tree'), archive: NO_ARCHIVE }, source, environment);

    const loadedDirectory = await loadTestArtifact(artifact, environment);
    const listTree = (root: string) => fs.readdirSync(root, { recursive: true }).sort();
    expect(listTree(loadedDirectory)).toEqual(listTree(source));
    for (const [name, target] of Object.entries(links))
      expect(fs.readlinkSync(path.join(loadedDirectory, name))).toBe(target);
    expect(listTree(await loadTestArtifact(buildLocation('tree/empty/nested'), environment))).toEqual([]);
    expect(await listKeys('tree')).toEqual(['tree/sub/file']);
    await expect(loadTestArtifact(buildLocation('tree/directory'), environment)).rejects.toThrow(
      'tree/directory is a symbolic link',
    );

    await deleteArtifact(artifact, environment);
    await expect(loadTestArtifact(artifact, environment)).rejects.toMatchObject({ isNotFound: true });
  });

  it('rejects a file that would be loaded as a symbolic link', async () => {
    const savePromise = saveTestArtifact(
      { ...buildLocation('reserved'), archive: NO_ARCHIVE },
      createDirectory({ 'a.tiphys-symlink': '/' }),
      environment,
    );
    await expect(savePromise).rejects.toThrow('a.tiphys-symlink: the suffix .tiphys-symlink is reserved');
  });

  it('reports a missing key as not found, and deletes idempotently', async () => {
    const artifact = await saveTestArtifact(buildLocation('brief.tgz'), createFile('text'), environment);
    await deleteArtifact(artifact, environment);
    await deleteArtifact(artifact, environment);
    const message = 'artifact sample failed to load: the key brief.tgz does not exist';
    await expect(loadTestArtifact(artifact, environment)).rejects.toMatchObject({ isNotFound: true, message });
    await expect(listKeys('brief.tgz')).rejects.toMatchObject({ isNotFound: true });
  });
}
