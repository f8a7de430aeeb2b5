// Collects the license notices of the bundled libraries.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

const PACKAGE_DIRECTORY_PATTERN = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LICENSE_FILE_PATTERN = /^(licen[cs]e|copying|notice)/i;
const README_LICENSE_PATTERN = /^(#+ *)?licen[cs]e *$.*/ims;

function readLicenseNotice(packageDirectory: string): string {
  const readPackageFile = (file: string): string => readFileSync(path.join(packageDirectory, file), 'utf8').trim();
  const { name, version, license, author } = JSON.parse(readPackageFile('package.json'));
  const files = readdirSync(packageDirectory, { withFileTypes: true }).flatMap((entry) =>
    entry.isFile() ? entry.name : [],
  );
  const texts = files.filter((file) => LICENSE_FILE_PATTERN.test(file)).map(readPackageFile);
  const readme = files.find((file) => /^readme/i.test(file));
  if (texts.length === 0 && readme) texts.push(readPackageFile(readme).match(README_LICENSE_PATTERN)?.[0] ?? '');
  const heading = [`${name} ${version}`, license, author?.name ?? author].filter(Boolean).join(', ');
  return [heading, ...texts].join('\n\n').trim();
}

/** `bundledFiles` are absolute paths, or relative to the working directory. */
export function collectLicenseNotices(bundledFiles: string[]): string {
  const packageDirectories = new Set(bundledFiles.flatMap((file) => file.match(PACKAGE_DIRECTORY_PATTERN)?.[0] ?? []));
  const notices = [...new Set([...packageDirectories].map(readLicenseNotice))].sort();
  const introduction = 'Tiphys is under the Apache License 2.0. Its build contains code from these libraries.';
  return `${[introduction, ...notices].join(`\n\n${'='.repeat(80)}\n`)}\n`;
}
