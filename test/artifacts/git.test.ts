import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import ssh2 from 'ssh2';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import type { GitArtifact } from '../../src/api/index.ts';
import { type Server, startHttpServer } from '../support/servers.ts';
import { ensureCondaTool } from '../support/tools.ts';
import {
  createTempDirectory,
  ENVIRONMENT,
  loadTestArtifact,
  readFiles,
  saveTestArtifact,
  selectSecret,
} from './support.ts';

const rootDirectory = fs.mkdtempSync(path.join(tmpdir(), 'tiphys-git-'));
const credentials = { usernameSecret: selectSecret('user'), passwordSecret: selectSecret('confidential') };
const readText = (...parts: string[]) => fs.readFileSync(path.join(...parts), 'utf8');
let httpServer: Server & { url: string };
let firstCommit: string;
let failuresRemaining = 0;

function runGit(directory: string, ...args: string[]): string {
  const configFlags = ['-c', 'user.name=t', '-c', 'user.email=t@example.invalid', '-c', 'protocol.file.allow=always'];
  return execFileSync('git', [...configFlags, '-C', path.resolve(rootDirectory, directory), ...args], {
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
}

function commitFile(repository: string, text: string): string {
  fs.writeFileSync(path.join(rootDirectory, repository, 'file'), text);
  runGit(repository, 'add', '.');
  runGit(repository, 'commit', '-m', text);
  return runGit(repository, 'rev-parse', 'HEAD');
}

beforeAll(async () => {
  for (const name of ['library', 'app', 'empty']) runGit('.', 'init', '--initial-branch=main', name);
  commitFile('library', 'library');
  firstCommit = commitFile('app', 'first');
  runGit('app', 'tag', 'v1');
  runGit('app', 'checkout', '-b', 'side');
  commitFile('app', 'side');
  runGit('app', 'checkout', '--detach');
  runGit('app', 'update-ref', 'refs/pull/1/head', commitFile('app', 'pull'));
  runGit('app', 'checkout', 'main');
  runGit('app', 'submodule', 'add', '../library');
  commitFile('app', 'second');

  httpServer = await startHttpServer(async (request, response) => {
    if (failuresRemaining-- > 0) return response.writeHead(503).end();
    if (request.headers.authorization !== `Basic ${btoa('user:confidential')}`) return response.writeHead(401).end();
    const [PATH_INFO, QUERY_STRING] = (request.url ?? '').split('?');
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: rootDirectory, GIT_HTTP_EXPORT_ALL: '1', PATH_INFO, QUERY_STRING },
      ...{ REQUEST_METHOD: request.method, CONTENT_TYPE: request.headers['content-type'] },
    };
    const backend = spawn('git', ['http-backend'], { env });
    request.pipe(backend.stdin.on('error', () => {}));
    const output = await buffer(backend.stdout);
    const headerText = output.subarray(0, output.indexOf('\r\n\r\n')).toString();
    const contentType = /Content-Type: (.*)/.exec(headerText)?.[1] ?? '';
    response.writeHead(Number(/Status: (\d+)/.exec(headerText)?.[1] ?? 200), { 'content-type': contentType });
    response.end(output.subarray(headerText.length + 4));
  });
});
afterAll(async () => {
  await httpServer?.stop();
  fs.rmSync(rootDirectory, { recursive: true });
});

describe('git over HTTP', () => {
  const cloneRepository = (overrides: Partial<GitArtifact> = {}) =>
    loadTestArtifact({ git: { repo: `${httpServer.url}/app`, ...credentials, ...overrides } });

  it('clones the default branch and its submodules, and stores no password in the clone', async () => {
    failuresRemaining = 1;
    const directory = await cloneRepository();
    expect([readText(directory, 'file'), readText(directory, 'library/file')]).toEqual(['second', 'library']);
    expect(runGit(directory, 'status', '--short')).toBe('');
    expect(JSON.stringify(readFiles(directory))).not.toMatch(new RegExp(`confidential|${btoa('user:confidential')}`));
  });

  it('applies depth and disableSubmodules', async () => {
    const directory = await cloneRepository({ depth: 1, disableSubmodules: true });
    expect([runGit(directory, 'rev-list', '--count', 'HEAD'), fs.readdirSync(path.join(directory, 'library'))]).toEqual(
      ['1', []],
    );
  });

  it('checks out a branch, a tag, a fetched ref, and a commit beyond the depth', async () => {
    const readClonedFile = async (overrides: Partial<GitArtifact>) =>
      readText(await cloneRepository(overrides), 'file');
    expect(await readClonedFile({ revision: 'side' })).toBe('side');
    expect(await readClonedFile({ revision: 'v1' })).toBe('first');
    expect(await readClonedFile({ revision: 'pr', fetch: ['refs/pull/1/head:refs/heads/pr'] })).toBe('pull');
    expect(await readClonedFile({ revision: firstCommit.slice(0, 10), depth: 1 })).toBe('first');
  });

  it.each([
    [{ revision: 'side' }, 'side origin/side'],
    [{ revision: 'refs/heads/side', depth: 1 }, 'side origin/side'],
    [{ revision: 'main' }, 'main origin/main'],
    [{ revision: 'side', singleBranch: true, branch: 'side' }, 'side origin/side'],
    [{ revision: 'pr', fetch: ['refs/pull/1/head:refs/heads/pr'] }, 'pr'],
    [{ revision: 'v1' }, '(detached)'],
    [{ revision: 'origin/side' }, '(detached)'],
    [{ revision: 'side~1' }, '(detached)'],
  ])('for %j, has HEAD and its upstream at %s', async (overrides, expected) => {
    const statusOutput = runGit(await cloneRepository(overrides), 'status', '--porcelain=v2', '--branch');
    expect(statusOutput.match(/(?<=^# branch\.(head|upstream) ).*|^[^#].*/gm)?.join(' ')).toBe(expected);
  });

  it('fetches a single branch', async () => {
    const directory = await cloneRepository({ singleBranch: true, branch: 'side' });
    expect([readText(directory, 'file'), runGit(directory, 'branch', '--remotes')]).toEqual(['side', 'origin/side']);
  });

  it('clones an empty repository', async () => {
    expect(fs.readdirSync(await cloneRepository({ repo: `${httpServer.url}/empty`, revision: 'main' }))).toEqual([
      '.git',
    ]);
  });

  it('reports the cause of each failure', async () => {
    await expect(cloneRepository({ passwordSecret: selectSecret('wrong') })).rejects.toThrow(
      /failed to load: git clone: fatal: .*(Username|Authentication)/,
    );
    await expect(cloneRepository({ revision: '--help' })).rejects.toThrow(
      'the revision "--help" is not in the repository',
    );
    await expect(cloneRepository({ repo: 'https://me:confidential@no host/app' })).rejects.toThrow(
      /: the repo "https:\/\/no host\/app" is not a URL$/,
    );
    await expect(cloneRepository({ singleBranch: true })).rejects.toThrow('without a branch specified');
    await expect(cloneRepository({ repo: path.join(rootDirectory, 'app') })).rejects.toThrow(
      "transport 'file' not allowed",
    );
    await expect(saveTestArtifact({ git: { repo: httpServer.url } }, createTempDirectory())).rejects.toThrow(
      'not supported for git artifacts',
    );
  });
});

const SHORT_TIMEOUT_ENVIRONMENT = { ...ENVIRONMENT, idleTimeoutMs: 1000, retryDelaysMs: [1] };
const STALL_MESSAGE = 'git clone: no progress for 1 s (tried 2 times)';

it('retries and then fails a clone from a git:// server that stalls', async () => {
  const server = net.createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const repo = `git://127.0.0.1:${server.address().port}/app`;
  await expect(loadTestArtifact({ git: { repo } }, SHORT_TIMEOUT_ENVIRONMENT)).rejects.toThrow(STALL_MESSAGE);
});

describe('git over SSH', () => {
  const { generateKeyPairSync, parseKey } = ssh2.utils;
  const [hostKey, userKey] = [generateKeyPairSync('ecdsa', { bits: 256 }), generateKeyPairSync('ecdsa', { bits: 256 })];
  const server = new ssh2.Server({ hostKeys: [hostKey.private] }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (attempt) =>
      attempt.username === 'git' && attempt.key?.data.equals(parseKey(userKey.public).getPublicSSH())
        ? attempt.accept()
        : attempt.reject(['publickey']),
    );
    client.on('session', (acceptSession) =>
      acceptSession().on('exec', (acceptCommand, _reject, { command }) => {
        const channel = acceptCommand();
        if (command.includes('/stalled')) return void channel.on('end', () => channel.close()).resume();
        const uploadPack = spawn('git', ['upload-pack', command.split("'")[1]]);
        channel.pipe(uploadPack.stdin.on('error', () => {}));
        uploadPack.stdout.pipe(channel, { end: false });
        uploadPack.on('close', (code) => {
          channel.exit(code);
          channel.end();
        });
      }),
    );
  });
  let source: GitArtifact;

  beforeAll(async () => {
    vi.stubEnv('PATH', [process.env.PATH, path.dirname(await ensureCondaTool('openssh', 'ssh'))].join(path.delimiter));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    source = {
      repo: `ssh://127.0.0.1:${server.address().port}${rootDirectory}/app`,
      sshPrivateKeySecret: selectSecret(userKey.private),
    };
  });
  afterAll(() => void server.close());

  it('rejects an unknown host key unless insecureIgnoreHostKey is set', async () => {
    await expect(loadTestArtifact({ git: source })).rejects.toThrow('Host key verification failed');
    expect(readText(await loadTestArtifact({ git: { ...source, insecureIgnoreHostKey: true } }), 'library/file')).toBe(
      'library',
    );
  });

  it('fails a clone that stalls while the server still responds to keepalives', async () => {
    const stalledSource = { ...source, repo: `${source.repo}/stalled`, insecureIgnoreHostKey: true };
    await expect(loadTestArtifact({ git: stalledSource }, SHORT_TIMEOUT_ENVIRONMENT)).rejects.toThrow(STALL_MESSAGE);
  });

  it('trusts a host in SSH_KNOWN_HOSTS', async () => {
    fs.writeFileSync(path.join(rootDirectory, 'known'), `[127.0.0.1]:${server.address().port} ${hostKey.public}`);
    vi.stubEnv('SSH_KNOWN_HOSTS', path.join(rootDirectory, 'known'));
    expect(readText(await loadTestArtifact({ git: source }), 'file')).toBe('second');
  });
});
