import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync, inflateRawSync } from 'node:zlib';
import * as fc from 'fast-check';
import { Header, type HeaderData } from 'tar';
import { afterAll, describe, expect, it } from 'vitest';
import ZipStream from 'zip-stream';
import { LOCAL_STORE_ENDPOINT } from '../../src/api/artifacts/location.ts';
import { gzip } from '../../src/artifacts/archives/gzip.ts';
import { copyChunks } from '../../src/artifacts/chunks.ts';
import { loadArtifact } from '../../src/artifacts/index.ts';
import { ensureCondaTool } from '../support/tools.ts';
import {
  computeDigest,
  createDirectory,
  createFile,
  createTempDirectory,
  ENVIRONMENT,
  generateBytes,
  loadTestArtifact,
  MIB,
  NO_ARCHIVE,
  readFiles,
  saveTestArtifact,
  testStoreContract,
} from './support.ts';

const storeDirectory = fs.mkdtempSync(path.join(tmpdir(), 'tiphys-store-'));
afterAll(() => fs.rmSync(storeDirectory, { recursive: true }));
const environment = { ...ENVIRONMENT, localStoreDirectory: storeDirectory };
const buildLocation = (key: string) => ({ s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'bucket', key } });
const getObjectPath = (key: string) => path.join(storeDirectory, 'bucket', key);
const getMode = (...parts: string[]) => fs.statSync(path.join(...parts)).mode & 0o777;

function writeObject(bytes: Buffer) {
  fs.mkdirSync(getObjectPath(''), { recursive: true });
  fs.writeFileSync(getObjectPath(computeDigest(bytes)), bytes);
  return buildLocation(computeDigest(bytes));
}

function buildTar(...entries: (HeaderData & { text?: string })[]): Buffer {
  const records = entries.flatMap(({ text = '', ...fields }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.alloc(Math.ceil(text.length / 512) * 512)];
    new Header({ type: 'File', mode: 0o644, size: body.write(text), ...fields }).encode(header);
    return [header, body];
  });
  return Buffer.concat([...records, Buffer.alloc(1024)]);
}

describe('the local store', () => {
  testStoreContract(buildLocation, environment);

  it('rejects a key that escapes the store directory', async () => {
    await expect(saveTestArtifact(buildLocation('../../out'), createFile('x'), environment)).rejects.toThrow(
      'escapes the store directory',
    );
  });

  it('loads an empty directory that was saved with archive: none', async () => {
    const artifact = await saveTestArtifact(
      { ...buildLocation('empty-directory'), archive: NO_ARCHIVE },
      createDirectory({}),
      environment,
    );
    expect(fs.readdirSync(await loadTestArtifact(artifact, environment))).toEqual([]);
  });
});

describe('gzip', () => {
  it('writes one valid member for any sequence of chunks', async () => {
    const chunkSpec = fc.tuple(fc.boolean(), fc.oneof(fc.nat(100), fc.constantFrom(MIB - 1, MIB, 5 * MIB + 1)));
    const property = fc.property(
      fc.array(chunkSpec, { maxLength: 3 }),
      fc.constantFrom(undefined, 0, 1),
      async (chunkSpecs, level) => {
        const chunks = chunkSpecs.map(([isRandom, size]) =>
          isRandom ? generateBytes(size) : Buffer.alloc(size, 'row\n'),
        );
        const compressedBytes = await buffer(copyChunks(gzip(chunks, level)));
        const expected = computeDigest(Buffer.concat(chunks));
        expect(computeDigest(gunzipSync(compressedBytes))).toBe(expected);
        expect(computeDigest(inflateRawSync(compressedBytes.subarray(10)))).toBe(expected);
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 12 });
  });

  it('applies compressionLevel, and by default compresses only compressible blocks', async () => {
    const source = createDirectory({ noise: generateBytes(2 * MIB), rows: Buffer.alloc(6 * MIB, 'row\n') });
    const measureSizeMib = async (compressionLevel?: number) => {
      await saveTestArtifact(
        { ...buildLocation('level'), archive: { tar: { compressionLevel } } },
        source,
        environment,
      );
      return Math.round(fs.statSync(getObjectPath('level')).size / MIB);
    };
    expect([await measureSizeMib(0), await measureSizeMib(9), await measureSizeMib()]).toEqual([8, 2, 2]);
    await expect(measureSizeMib(10)).rejects.toThrow(
      'artifact sample failed to save: compressionLevel 10 is not from 0 to 9',
    );
  });
});

describe('saving', () => {
  it("names the root entry after the artifact's path, in a tarball that tar can extract", async () => {
    const source = createDirectory({ 'sub/f': 'x', [`é/${'n'.repeat(200)}`]: 'long' });
    fs.linkSync(path.join(source, 'sub/f'), path.join(source, 'hard'));
    await saveTestArtifact({ ...buildLocation('named.tgz'), path: '/work/report/' }, source, environment);
    const outputDirectory = createTempDirectory();
    execFileSync('tar', ['-xzf', getObjectPath('named.tgz'), '-C', outputDirectory]);
    expect(readFiles(outputDirectory)).toEqual({
      'report/sub/f': 'x',
      'report/hard': 'x',
      [`report/é/${'n'.repeat(200)}`]: 'long',
    });
    expect(fs.statSync(path.join(outputDirectory, 'report/hard')).nlink).toBe(1);
  });

  it.each([{ tar: {} }, { zip: {} }])(
    'preserves modes, symlinks and empty directories in %j, and skips FIFOs',
    async (archive) => {
      const source = createDirectory({ run: 'true', 'sub/f': 'data' });
      fs.chmodSync(path.join(source, 'run'), 0o750);
      fs.mkdirSync(path.join(source, 'empty-directory'));
      execFileSync('mkfifo', [path.join(source, 'pipe')]);
      const links = { 'to-dir': 'sub', dangling: 'missing', absolute: '/usr/bin/python3', long: 'l'.repeat(150) };
      for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, path.join(source, name));

      const loadedDirectory = await loadTestArtifact(
        await saveTestArtifact({ ...buildLocation('rich'), archive }, source, environment),
        environment,
      );
      expect(fs.readdirSync(loadedDirectory).sort()).toEqual(
        [...Object.keys(links), 'empty-directory', 'run', 'sub'].sort(),
      );
      expect(getMode(loadedDirectory, 'run')).toBe(0o750);
      for (const [name, target] of Object.entries(links))
        expect(fs.readlinkSync(path.join(loadedDirectory, name))).toBe(target);
    },
  );

  it.each([{ tar: {} }, { zip: {} }])(
    'round-trips a single file, and a directory with one file, in %j',
    async (archive) => {
      const roundTripArtifact = async (source: string) =>
        loadTestArtifact(
          await saveTestArtifact({ ...buildLocation('one'), archive }, source, environment),
          environment,
        );
      expect(fs.readFileSync(await roundTripArtifact(createFile('text')), 'utf8')).toBe('text');
      expect(readFiles(await roundTripArtifact(createDirectory({ only: 'text' })))).toEqual({ only: 'text' });
    },
  );

  it('writes a zip that Python can read, including empty files and directories', async () => {
    const source = createDirectory({ a: 'text', empty: '' });
    for (let index = 0; index < 50; index++) fs.mkdirSync(path.join(source, `empty-directory-${index}`));
    const artifact = await saveTestArtifact(
      { ...buildLocation('many.zip'), archive: { zip: {} } },
      source,
      environment,
    );
    const zip = await loadTestArtifact({ ...artifact, archive: NO_ARCHIVE }, environment);
    const script = 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1]); print(z.testzip(), len(z.namelist()))';
    expect(execFileSync(await ensureCondaTool('python', 'python3'), ['-c', script, zip]).toString()).toBe('None 53\n');
  });

  it('round-trips files of several mebibytes in a zip', async () => {
    const files = { noise: generateBytes(3 * MIB).toString('hex'), rows: 'row\n'.repeat(MIB) };
    const artifact = await saveTestArtifact(
      { ...buildLocation('large.zip'), archive: { zip: {} } },
      createDirectory(files),
      environment,
    );
    const loadedDirectory = await loadTestArtifact(artifact, environment);
    for (const [name, text] of Object.entries(files)) {
      expect(computeDigest(fs.readFileSync(path.join(loadedDirectory, name)))).toBe(computeDigest(Buffer.from(text)));
    }
  });

  it('reports a missing source path as not found', async () => {
    await expect(
      saveTestArtifact(
        { ...buildLocation('x'), path: '/out' },
        path.join(createTempDirectory(), 'absent'),
        environment,
      ),
    ).rejects.toMatchObject({
      isNotFound: true,
      message: 'artifact sample failed to save: /out: no such file or directory',
    });
  });
});

describe('loading', () => {
  it('unpacks only a gzipped tar, and nothing with archive: none', async () => {
    const tar = buildTar(
      { path: './a', text: '1' },
      { path: '/b', text: '2' },
      { path: 'c', type: 'Link', linkpath: 'a' },
    );
    expect(readFiles(await loadTestArtifact(writeObject(gzipSync(tar)), environment))).toEqual({
      a: '1',
      b: '2',
      c: '1',
    });
    for (const [bytes, archive] of [[tar], [gzipSync(generateBytes(9000))], [gzipSync(tar), NO_ARCHIVE]] as const) {
      expect(fs.readFileSync(await loadTestArtifact({ ...writeObject(bytes), archive }, environment))).toEqual(bytes);
    }
  });

  it('unpacks an archive from tar, with or without trailing zeros', async () => {
    const bytes = execFileSync('tar', ['-czf', '-', '-C', createDirectory({ a: '1', ['b'.repeat(150)]: '2' }), '.']);
    for (const paddedBytes of [bytes, Buffer.concat([bytes, Buffer.alloc(3 * MIB)])]) {
      expect(readFiles(await loadTestArtifact(writeObject(paddedBytes), environment))).toEqual({
        a: '1',
        ['b'.repeat(150)]: '2',
      });
    }
  });

  it('unpacks the absolute name that Argo writes for a zipped file', async () => {
    const zip = new ZipStream();
    zip.entry('text', { name: 'Xfile' }, () => zip.finalize());
    const bytes = Buffer.from((await buffer(zip)).toString('latin1').replaceAll('Xfile', '/file'), 'latin1');
    expect(
      fs.readFileSync(await loadTestArtifact({ ...writeObject(bytes), archive: { zip: {} } }, environment), 'utf8'),
    ).toBe('text');
  });

  it('sets the mode of the root, or of every entry with recurseMode', async () => {
    const artifact = await saveTestArtifact(buildLocation('modes'), createDirectory({ 'sub/f': 'x' }), environment);
    const rootModeDirectory = await loadTestArtifact({ ...artifact, mode: 0o700 }, environment);
    const recursiveModeDirectory = await loadTestArtifact({ ...artifact, mode: 0o751, recurseMode: true }, environment);
    expect([getMode(rootModeDirectory), getMode(rootModeDirectory, 'sub')]).toEqual([0o700, 0o755]);
    expect([
      getMode(recursiveModeDirectory),
      getMode(recursiveModeDirectory, 'sub'),
      getMode(recursiveModeDirectory, 'sub/f'),
    ]).toEqual([0o751, 0o751, 0o751]);
  });

  it('writes raw data exactly', async () => {
    expect(fs.readFileSync(await loadTestArtifact({ raw: { data: 'é\r\n$(X)' } }), 'utf8')).toBe('é\r\n$(X)');
  });

  it('merges into an existing directory', async () => {
    const destination = createDirectory({ kept: 'old', 'sub/replaced': 'old' });
    const artifact = await saveTestArtifact(
      buildLocation('merge'),
      createDirectory({ 'sub/replaced': 'new', added: 'new' }),
      environment,
    );
    await loadArtifact(artifact, destination, environment);
    expect(readFiles(destination)).toEqual({ kept: 'old', 'sub/replaced': 'new', added: 'new' });
    expect(fs.readdirSync(destination)).toHaveLength(3);
  });
});

describe('an invalid archive', () => {
  async function expectRejection(artifact: object, cause: string) {
    const parent = createTempDirectory();
    const loadPromise = loadArtifact({ name: 'sample', ...artifact }, path.join(parent, 'in'), environment);
    await expect(loadPromise).rejects.toMatchObject({ isNotFound: false, message: expect.stringContaining(cause) });
    expect(fs.readdirSync(parent)).toEqual([]);
  }

  it('never writes outside its target', async () => {
    const outsideDirectory = createDirectory({ existing: 'untouched' });
    const link = { path: 'link', type: 'SymbolicLink', linkpath: outsideDirectory } as const;
    const archives: [string, ...Parameters<typeof buildTar>][] = [
      ['escapes the artifact directory', { path: 'a/../../../../x', text: '!' }],
      ['traverses a symlink', link, { path: 'link/x', text: '!' }],
      ['traverses a symlink', link, { path: 'link/deeper/x', text: '!' }],
      ['traverses a symlink', link, { path: 'link', type: 'Directory' }],
      ['not a file in the archive', link, { path: 'hard', type: 'Link', linkpath: 'link/existing' }],
      ['both a directory and a file', { path: 'link', type: 'Directory' }, link],
    ];
    for (const [cause, ...entries] of archives)
      await expectRejection(writeObject(gzipSync(buildTar(...entries))), cause);

    const symlinkOverwrite = buildTar(
      { ...link, linkpath: path.join(outsideDirectory, 'existing') },
      { path: 'link', text: 'new' },
    );
    expect(fs.readFileSync(await loadTestArtifact(writeObject(gzipSync(symlinkOverwrite)), environment), 'utf8')).toBe(
      'new',
    );
    await loadTestArtifact({ ...writeObject(gzipSync(buildTar(link))), mode: 0o700, recurseMode: true }, environment);
    expect([readFiles(outsideDirectory), getMode(outsideDirectory)]).toEqual([
      { existing: 'untouched' },
      0o777 & ~process.umask(),
    ]);
  });

  it('is rejected if it is truncated or corrupt, and leaves no files', async () => {
    const tar = buildTar({ path: 'a', text: generateBytes(30_000).toString('hex') });
    const completeBytes = gzipSync(tar);
    const corruptBytes = Buffer.concat([completeBytes.subarray(0, -8), Buffer.alloc(8)]);
    for (const bytes of [completeBytes.subarray(0, -100), corruptBytes, gzipSync(tar.subarray(0, 2048))]) {
      await expectRejection(writeObject(bytes), 'the archive is corrupt');
    }
    for (const archive of [{ tar: {} }, { zip: {} }]) {
      await expectRejection({ ...writeObject(Buffer.from('plain text')), archive }, 'the archive is corrupt');
    }
  });
});
