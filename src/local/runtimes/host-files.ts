// The host files that replace an image: programs, but no home directory, key or password.

import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { isWithin } from '../../pod/paths.ts';
import type { Mount } from './runtime.ts';

export const PROGRAM_DIRECTORIES = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64'];

const PUBLIC_CONFIG_PATHS = [
  'alternatives',
  'ca-certificates/extracted',
  'crypto-policies',
  'fonts',
  'ld.so.cache',
  'localtime',
  'mime.types',
  'os-release',
  'pki/ca-trust',
  'pki/tls/certs',
  'protocols',
  'services',
  'ssl/cert.pem',
  'ssl/certs',
  'ssl/openssl.cnf',
];
/** Debian links these languages' libraries to directories under /etc. */
const LANGUAGE_CONFIG_PATTERN = /^(python3|java-|perl$|R$)/;

/** Last on PATH. */
const EXTRA_BIN_DIR = '/.tiphys/bin';
export const HOST_PATH = `/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:${EXTRA_BIN_DIR}`;

export function createReadOnlyMount(source: string, target: string = source): Mount {
  return { source: realpathSync(source), target, readOnly: true };
}

export function mountExistingPaths(paths: string[]): Mount[] {
  return paths.filter((file) => existsSync(file)).map((file) => createReadOnlyMount(file));
}

/** Mounts needed besides PROGRAM_DIRECTORIES. Node.js is often in the home directory, and `python` often missing. */
export function getSupportMounts(): Mount[] {
  const languageConfigs = readdirSync('/etc').filter((name) => LANGUAGE_CONFIG_PATTERN.test(name));
  const mounts = mountExistingPaths([...PUBLIC_CONFIG_PATHS, ...languageConfigs].map((name) => `/etc/${name}`));
  mounts.push(createReadOnlyMount(process.execPath, `${EXTRA_BIN_DIR}/node`));
  if (existsSync('/usr/bin/python3')) mounts.push(createReadOnlyMount('/usr/bin/python3', `${EXTRA_BIN_DIR}/python`));
  return mounts;
}

/** Returns `mounts` and the `hostMounts` that they do not shadow, outermost first. */
export function layerMounts(hostMounts: Mount[], mounts: Mount[]): Mount[] {
  const visibleMounts = hostMounts.filter((host) => !mounts.some(({ target }) => isWithin(target, host.target)));
  return [...visibleMounts, ...mounts].sort((left, right) => left.target.length - right.target.length);
}
