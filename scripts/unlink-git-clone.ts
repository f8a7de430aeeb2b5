// Makes `npm install --global GIT_URL` work. npm prepares a temporary clone with a nested `npm install`, which inherits
// `--global` and so replaces the package's directory with a link to that clone. The package would then be extracted
// through the link, and be deleted with the clone. `bundleDependencies` keeps npm from extracting anything meanwhile.
import fs from 'node:fs';
import path from 'node:path';

const repositoryRoot = path.resolve(import.meta.dirname, '..');
const { npm_config_global_prefix: prefix = '', npm_package_name: name = '' } = process.env;
const packageDirectory = path.join(prefix, 'lib/node_modules', name);

// npm runs `prepare` in the nested install, which still needs the link, and again as it packs the clone.
const isPackingClone = /\/_cacache\/tmp\/git-clone[^/]+$/.test(repositoryRoot) && !process.env._PACOTE_NO_PREPARE_;
if (isPackingClone && fs.existsSync(packageDirectory) && fs.realpathSync(packageDirectory) === repositoryRoot) {
  fs.unlinkSync(packageDirectory);
  fs.mkdirSync(packageDirectory);
}
