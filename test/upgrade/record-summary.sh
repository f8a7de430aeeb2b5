#!/usr/bin/env bash
# record-summary.sh RELEASE_DIRECTORY OUTPUT_DIRECTORY
# Runs a workflow on a built checkout of version 0.1.0 whose object size limit is 1 byte, so that its status is only a
# summary. Stops the controller while a pod and a suspend step run, and stores Temporal's database and the objects.
set -euo pipefail
release=$(realpath "$1") output=$(realpath "$2")
cd "$(mktemp -d)"
cp -r "$release"/{src,package.json} .
ln -s "$release/node_modules" .
sed -i 's/MAX_OBJECT_BYTES = 1024 \* 1024/MAX_OBJECT_BYTES = 1/' src/controller/status/node-storage.ts

cat >record.ts <<'END'
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { startController } from './src/controller/controller.ts';
import { ObjectStore } from './src/local/object-store.ts';
import { startTemporalServer } from './src/local/temporal-server.ts';
import { PODS, WORKFLOWS } from './src/model/resources.ts';
import { parseYaml } from './src/model/yaml.ts';

const server = await startTemporalServer({ databaseFile: 'temporal.db' });
const cluster = new ObjectStore('objects');
const observedUids = new Set();
function setPodStatus({ metadata }) {
  if (observedUids.has(metadata.uid)) return;
  observedUids.add(metadata.uid);
  const terminated = { exitCode: 0, reason: 'Completed', finishedAt: new Date().toISOString() };
  const [phase, state] = metadata.name.includes('-slow-') ? ['Running', { running: {} }] : ['Succeeded', { terminated }];
  void cluster.patch(PODS, metadata, { status: { phase, containerStatuses: [{ name: 'main', state }] } });
}
cluster.watch(PODS, {}, { changed: setPodStatus, removed() {} });
const temporal = { address: server.address, taskQueue: 'tiphys', workflowBundle: process.argv[2] };
const controller = await startController({ cluster, namespace: 'argo', executorImage: 'executor', log: pino(), temporal });
await cluster.create(WORKFLOWS, parseYaml(`
metadata: {namespace: team, name: wf}
spec:
  entrypoint: main
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  templates:
  - name: main
    steps:
    - [{name: first, template: work, withSequence: {count: "3"}}]
    - [{name: second, template: work}]
    - [{name: hold, template: gate}, {name: slow, template: slow}]
    - [{name: last, template: work}]
  - {name: work, container: {image: i, command: [c]}}
  - {name: slow, container: {image: i, command: [c]}}
  - {name: gate, suspend: {}}`));
// A workflow task lasts up to 10 s, and its local activities are recorded when it completes.
await sleep(15_000);
await controller.stop();
await server.stop();
new DatabaseSync('temporal.db').exec('PRAGMA wal_checkpoint(TRUNCATE)');
process.exit();
END
node_modules/.bin/esbuild record.ts --bundle --packages=external --platform=node --format=esm --outfile=record.mjs
node record.mjs "$release/dist/workflows.js"
gzip -9n <temporal.db >"$output/temporal.db.gz"
jq -cs . objects/*.json | gzip -9n >"$output/objects.json.gz"
