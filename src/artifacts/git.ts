// Clones a repository with `git`. Credentials are in its environment or a temporary file, never in the clone.
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { GitArtifact } from '../api/index.ts';
import { findProxy } from '../network/proxy.ts';
import { type ArtifactEnvironment, getIdleTimeoutMs, readOptionalSecret } from './environment.ts';
import { PUBLIC_GIT_HOST_KEYS } from './git-hosts.ts';
import { runGit } from './git-process.ts';
import { formatBasicAuth, redactUrl } from './http-client.ts';

type GitRunner = (...args: string[]) => Promise<string>;

export async function cloneRepository(
  source: GitArtifact,
  directory: string,
  environment: ArtifactEnvironment,
): Promise<void> {
  if (source.singleBranch && !source.branch) throw new Error('single branch mode without a branch specified');
  const usesSsh = source.sshPrivateKeySecret?.name;
  await using sshDirectory = usesSsh ? await mkdtempDisposable(path.join(tmpdir(), 'tiphys-ssh-')) : undefined;
  const sshEnv = sshDirectory && (await prepareSshEnv(source, sshDirectory.path, environment));
  const env = { ...process.env, ...(await buildGitEnv(source, environment)), ...sshEnv };
  await cloneRevision(source, (...args) => runGit(args, directory, env, getIdleTimeoutMs(environment)));
}

async function cloneRevision(source: GitArtifact, execGit: GitRunner): Promise<void> {
  const { repo, revision, singleBranch, branch, fetch = [] } = source;
  const depthFlags = source.depth ? [`--depth=${source.depth}`] : [];
  const branchFlags = singleBranch ? ['--single-branch', `--branch=${branch}`] : ['--no-single-branch'];
  const checkoutFlags = revision ? ['--no-checkout'] : [];
  await execGit('clone', '--progress', ...depthFlags, ...branchFlags, ...checkoutFlags, '--', repo, '.');
  const isEmpty = (await execGit('for-each-ref', '--count=1')) === '';
  if (isEmpty) return;

  const fetchRefs = (...args: string[]): Promise<string> => execGit('fetch', '--progress', '--update-head-ok', ...args);
  if (fetch.length > 0) await fetchRefs(...depthFlags, '--', 'origin', ...fetch);
  if (revision) {
    const refPattern = `refs/heads/${singleBranch ? branch : '*'}`;
    await fetchRefs(...depthFlags, '--', 'origin', `+${refPattern}:${refPattern}`);
    let commit = await parseRevision(`${revision}^{commit}`, execGit);
    if (commit === undefined && source.depth) {
      await fetchRefs('--depth=2147483647', '--tags', '--', 'origin');
      commit = await parseRevision(`${revision}^{commit}`, execGit);
    }
    if (commit === undefined) throw new Error(`the revision "${revision}" is not in the repository`);
    await checkOutRevision(revision, commit, execGit);
  }
  if (!source.disableSubmodules && (await execGit('ls-files', '.gitmodules'))) {
    await execGit('submodule', 'update', '--progress', '--init', '--recursive');
  }
}

/** Checks out `revision` as a branch if it names one. Any other revision leaves HEAD detached at `commit`. */
async function checkOutRevision(revision: string, commit: string, execGit: GitRunner): Promise<void> {
  const ref = await parseRevision(revision, execGit, '--symbolic-full-name');
  const [, branch] = /^refs\/heads\/(.+)/.exec(ref ?? '') ?? [];
  await execGit('checkout', '--quiet', '--force', ...(branch ? ['-B', branch] : ['--detach']), commit);
  const upstream = `refs/remotes/origin/${branch}`;
  const hasUpstream = branch && (await parseRevision(`${upstream}^{commit}`, execGit));
  if (hasUpstream) await execGit('branch', '--quiet', `--set-upstream-to=${upstream}`);
}

function parseRevision(revision: string, execGit: GitRunner, ...flags: string[]): Promise<string | undefined> {
  return execGit('rev-parse', '--verify', '--quiet', ...flags, '--end-of-options', revision).catch(() => undefined);
}

function getIdleTimeoutSeconds(environment: ArtifactEnvironment): number {
  return Math.ceil(getIdleTimeoutMs(environment) / 1000);
}

async function buildGitEnv(source: GitArtifact, environment: ArtifactEnvironment): Promise<NodeJS.ProcessEnv> {
  const gitConfig = [
    ['http.lowSpeedLimit', '1'],
    ['http.lowSpeedTime', String(getIdleTimeoutSeconds(environment))],
    // unpack-objects reports progress only to a terminal, and index-pack always does.
    ['fetch.unpackLimit', '1'],
    // No background process may write to the clone while it is moved.
    ['gc.auto', '0'],
    ['maintenance.auto', 'false'],
  ];
  // git ignores SSL_CERT_FILE and HTTP_PROXY, and has its own rules for NO_PROXY. An empty proxy disables proxying.
  if (process.env.SSL_CERT_FILE) gitConfig.push(['http.sslCAInfo', process.env.SSL_CERT_FILE]);
  const httpUrl = /^https?:/.test(source.repo) ? URL.parse(source.repo) : null;
  if (httpUrl) gitConfig.push([`http.${httpUrl.origin}.proxy`, findProxy(httpUrl)?.href ?? '']);
  if (source.insecureSkipTLS) gitConfig.push(['http.sslVerify', 'false']);
  const username = await readOptionalSecret(source.usernameSecret, environment);
  const password = await readOptionalSecret(source.passwordSecret, environment);
  if ((username || password) && /^https?:/.test(source.repo)) {
    if (!httpUrl) throw new Error(`the repo "${redactUrl(source.repo)}" is not a URL`);
    // Scoped to this origin, because a submodule may be on any other host.
    const header = `Authorization: ${formatBasicAuth(username ?? '', password ?? '')}`;
    gitConfig.push([`http.${httpUrl.origin}.extraHeader`, header]);
  }
  const configVariables = gitConfig.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return {
    ...Object.fromEntries(configVariables),
    GIT_CONFIG_COUNT: String(gitConfig.length),
    GIT_ALLOW_PROTOCOL: 'http:https:ssh:git',
    GIT_TERMINAL_PROMPT: '0',
    GIT_TEMPLATE_DIR: '',
    LC_ALL: 'C',
  };
}

async function prepareSshEnv(
  { sshPrivateKeySecret, insecureIgnoreHostKey }: GitArtifact,
  directory: string,
  environment: ArtifactEnvironment,
): Promise<NodeJS.ProcessEnv> {
  const [keyFile, hostsFile, configFile] = ['key', 'known_hosts', 'config'].map((name) => path.join(directory, name));
  const knownHosts = [hostsFile, ...(process.env.SSH_KNOWN_HOSTS?.split(path.delimiter) ?? ['~/.ssh/known_hosts'])];
  const config = [
    'User git',
    `IdentityFile "${keyFile}"`,
    'IdentitiesOnly yes',
    'BatchMode yes',
    'LogLevel ERROR',
    'UpdateHostKeys no',
    `ConnectTimeout ${getIdleTimeoutSeconds(environment)}`,
    `ServerAliveInterval ${getIdleTimeoutSeconds(environment)}`,
    `StrictHostKeyChecking ${insecureIgnoreHostKey ? 'no' : 'yes'}`,
    `UserKnownHostsFile ${insecureIgnoreHostKey ? '/dev/null' : knownHosts.map((file) => `"${file}"`).join(' ')}`,
  ];
  const key = [await readOptionalSecret(sshPrivateKeySecret, environment)];
  for (const [name, lines] of Object.entries({ key, known_hosts: PUBLIC_GIT_HOST_KEYS, config })) {
    await writeFile(path.join(directory, name), `${lines.join('\n')}\n`, { mode: 0o600 });
  }
  return { TIPHYS_SSH_CONFIG: configFile, GIT_SSH_COMMAND: 'ssh -F "$TIPHYS_SSH_CONFIG"' };
}
