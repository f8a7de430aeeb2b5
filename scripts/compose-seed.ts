// Writes the initial data for k3s in docker-compose.yml: the manifests, and the executor image as an archive.
// Usage: compose-seed.ts EXECUTOR_ROOTFS OUTPUT_DIRECTORY
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { createSync as createTar } from 'tar';
import { DEPLOY_DIRECTORY } from './manifests.ts';

const IMAGE = 'docker.io/tiphys/executor:compose';
const MANIFESTS = ['chart/files/crds.yaml', 'compose/cluster.yaml', 'compose/chart.yaml'];

function writeManifests(outputDirectory: string): void {
  fs.mkdirSync(outputDirectory, { recursive: true });
  // k3s applies the files in the order of their names.
  for (const [index, file] of MANIFESTS.entries()) {
    fs.copyFileSync(
      path.join(DEPLOY_DIRECTORY, file),
      path.join(outputDirectory, `tiphys-${index}-${path.basename(file)}`),
    );
  }
}

/** Writes the archive in the format of `docker save`. */
function writeImageArchive(rootfs: string, outputDirectory: string): void {
  fs.mkdirSync(outputDirectory, { recursive: true });
  const stagingDirectory = fs.mkdtempSync(path.join(outputDirectory, 'parts-'));
  const layerFile = path.join(stagingDirectory, 'layer.tar');
  createTar({ file: layerFile, cwd: rootfs }, fs.readdirSync(rootfs));
  const config = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: JSON.parse(fs.readFileSync(`${rootfs}.json`, 'utf8')),
    rootfs: {
      type: 'layers',
      diff_ids: [`sha256:${createHash('sha256').update(fs.readFileSync(layerFile)).digest('hex')}`],
    },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [IMAGE], Layers: ['layer.tar'] }];
  fs.writeFileSync(path.join(stagingDirectory, 'config.json'), JSON.stringify(config));
  fs.writeFileSync(path.join(stagingDirectory, 'manifest.json'), JSON.stringify(manifest));
  createTar(
    { file: path.join(outputDirectory, 'executor.tar'), cwd: stagingDirectory },
    fs.readdirSync(stagingDirectory),
  );
  fs.rmSync(stagingDirectory, { recursive: true });
}

const [rootfs, outputDirectory] = process.argv.slice(2);
if (!rootfs || !outputDirectory) throw new Error('usage: compose-seed.ts EXECUTOR_ROOTFS OUTPUT_DIRECTORY');
writeManifests(path.join(outputDirectory, 'server/manifests'));
writeImageArchive(rootfs, path.join(outputDirectory, 'agent/images'));
