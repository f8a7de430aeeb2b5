// `npm run manifests`
import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { DEPLOY_DIRECTORY, generateDeployFiles } from './manifests.ts';

for (const [name, text] of Object.entries(await generateDeployFiles())) {
  await mkdir(path.dirname(path.join(DEPLOY_DIRECTORY, name)), { recursive: true });
  await writeFile(path.join(DEPLOY_DIRECTORY, name), text);
}
