// Runs one transfer in its own process, bundled like the executor. Started by bench/artifacts.ts.

import type { SecretKeySelector } from '../../src/api/index.ts';
import { loadArtifact, saveArtifact } from '../../src/artifacts/index.ts';
import { limitBufferGarbage } from '../../src/executor/buffer-collection.ts';
import { LOCAL_STORE_VARIABLE } from '../../src/pod/executor-contract.ts';

const [direction, artifactJson = '', directory = ''] = process.argv.slice(2);
limitBufferGarbage();
await (direction === 'save' ? saveArtifact : loadArtifact)(JSON.parse(artifactJson), directory, {
  localStoreDirectory: process.env[LOCAL_STORE_VARIABLE],
  readSecret: async ({ key }: SecretKeySelector): Promise<string> => key,
});

const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
console.log(`${process.uptime().toFixed(1)} s, ${cpuSeconds.toFixed(1)} s, ${Math.round(maxRSS / 1024)} MiB`);
process.exit();
