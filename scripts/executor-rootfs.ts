// Writes the executor image's root file system to DIRECTORY, and its image config to DIRECTORY.json.
// Node, kubectl, git and ssh are copied from the host, each with its shared libraries.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { rootCertificates } from 'node:tls';
import { getErrorMessage } from '../src/api/errors.ts';
import { createAptInstaller, createCondaInstaller, findProgram } from '../src/local/programs.ts';
import { findStaticBusybox, listSharedLibraries } from '../src/local/static-busybox.ts';
import { EXECUTOR_DIR } from '../src/pod/paths.ts';
import { buildExecutor } from './build-executor.ts';

const CA_BUNDLE_PATH = '/etc/ssl/certs/ca-certificates.crt';
const LIBRARY_DIRECTORY = '/usr/lib';
const GIT_HELPERS_DIR = '/usr/lib/git-core';
/** The programs that `git clone` and `git submodule` execute. */
const GIT_HELPERS = ['git-remote-http', 'git-submodule', 'git-sh-setup', 'git-sh-i18n', 'git-sh-i18n--envsubst'];
const ETC_FILES = {
  passwd: 'root:x:0:0::/tmp:/bin/sh\nargo:x:8737:8737::/tmp:/bin/sh\n',
  group: 'root:x:0:\nargo:x:8737:\n',
  'nsswitch.conf': 'hosts: files dns\n',
};

/** Reads the config of the Dockerfile's build stage `executor-root`. */
function readImageConfig(): { Env: string[]; Entrypoint: string[] } {
  const dockerfile = fs.readFileSync(path.resolve(import.meta.dirname, '../deploy/Dockerfile'), 'utf8');
  const [, variables, entrypoint] = / AS executor-root\s+COPY .*\s+ENV (.*)\s+ENTRYPOINT (.*)/.exec(dockerfile) ?? [];
  if (!variables || !entrypoint) throw new Error('deploy/Dockerfile has no ENV and ENTRYPOINT in stage executor-root');
  return { Env: variables.split(' '), Entrypoint: JSON.parse(entrypoint) };
}

function readCommandOutput(program: string, ...args: string[]): string {
  return execFileSync(program, args, { encoding: 'utf8' }).trim();
}

function addFile(
  rootfs: string,
  target: string,
  content: { from: string } | { text: string } | { link: string },
): void {
  const file = path.join(rootfs, target);
  if (fs.lstatSync(file, { throwIfNoEntry: false })) return;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  if ('from' in content) fs.copyFileSync(content.from, file);
  else if ('text' in content) fs.writeFileSync(file, content.text);
  else fs.symlinkSync(content.link, file);
}

function addProgram(rootfs: string, target: string, sourcePath: string): void {
  addFile(rootfs, target, { from: sourcePath });
  for (const library of listSharedLibraries(sourcePath)) {
    // The image has no ld.so.cache and keeps no RPATH layout, so the loader searches only its default directories.
    const isLoader = /^ld[-.]/.test(path.basename(library));
    addFile(rootfs, isLoader ? library : `${LIBRARY_DIRECTORY}/${path.basename(library)}`, { from: library });
  }
}

async function addTools(rootfs: string): Promise<void> {
  const busybox = await findStaticBusybox();
  addProgram(rootfs, '/usr/bin/node', process.execPath);
  addProgram(
    rootfs,
    '/usr/bin/ssh',
    await findProgram('ssh', [createAptInstaller('openssh-client', 'ssh')], console.error),
  );
  const kubectlSources = [
    createCondaInstaller('kubernetes-client', 'kubectl'),
    createAptInstaller('kubernetes-client', 'kubectl'),
  ];
  addProgram(rootfs, '/usr/bin/kubectl', await findProgram('kubectl', kubectlSources, console.error));
  const git = await findProgram('git', [], console.error);
  addProgram(rootfs, '/usr/bin/git', git);
  const helperDirectory = readCommandOutput(git, '--exec-path');
  for (const helper of GIT_HELPERS)
    addProgram(rootfs, `${GIT_HELPERS_DIR}/${helper}`, path.join(helperDirectory, helper));
  addFile(rootfs, `${GIT_HELPERS_DIR}/git-remote-https`, { link: 'git-remote-http' });
  addFile(rootfs, `${GIT_HELPERS_DIR}/git`, { link: '/usr/bin/git' });
  addFile(rootfs, '/usr/share/git-core/templates/description', { text: '' });
  addFile(rootfs, `${EXECUTOR_DIR}/busybox`, { from: busybox });
  for (const tool of readCommandOutput(busybox, '--list').split('\n'))
    addFile(rootfs, `/usr/bin/${tool}`, { link: `${EXECUTOR_DIR}/busybox` });
  addFile(rootfs, '/bin', { link: 'usr/bin' });
}

/** @throws if `rootfs` is neither empty nor a previous output of this script. */
function clearDirectory(rootfs: string): void {
  if (fs.existsSync(rootfs) && fs.readdirSync(rootfs).length > 0 && !fs.existsSync(path.join(rootfs, EXECUTOR_DIR))) {
    throw new Error(`${rootfs} is not empty, and does not contain a previous executor image`);
  }
  fs.rmSync(rootfs, { recursive: true, force: true });
}

async function writeImage(rootfs: string): Promise<void> {
  clearDirectory(rootfs);
  // The image must be readable by whichever user a pod runs as.
  process.umask(0o022);
  await buildExecutor(path.join(rootfs, EXECUTOR_DIR));
  await addTools(rootfs);
  addFile(rootfs, CA_BUNDLE_PATH, { text: `${rootCertificates.join('\n')}\n` });
  for (const [name, text] of Object.entries(ETC_FILES)) addFile(rootfs, `/etc/${name}`, { text });
  fs.mkdirSync(path.join(rootfs, 'tmp'));
  fs.chmodSync(path.join(rootfs, 'tmp'), 0o1777);
  fs.writeFileSync(`${rootfs}.json`, `${JSON.stringify(readImageConfig())}\n`);
}

try {
  const outputDirectory = process.argv[2];
  if (!outputDirectory) throw new Error('usage: npm run executor:rootfs -- DIRECTORY');
  await writeImage(path.resolve(process.env.INIT_CWD ?? '', outputDirectory));
} catch (error) {
  console.error(`executor:rootfs: ${getErrorMessage(error)}`);
  process.exitCode = 1;
}
