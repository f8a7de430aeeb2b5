// Times `tiphys replay` and seeking in the replayer, on workflows of 10,000 nodes: npm run bench -- replay
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { buildExplanation } from '../src/replay/explain.ts';
import { Replayer } from '../src/replay/replayer.ts';
import { TIPHYS_PATH } from './support/build.ts';
import { recordHistory, SHAPES } from './support/large-histories.ts';
import { buildArray, computeMedian, getSecondsSince, roundMeasurement } from './support/numbers.ts';

const ROUND_COUNT = 3;
const SEEK_COUNT = 50;

function measureCommandSeconds(...args: string[]): number {
  return computeMedian(
    buildArray(ROUND_COUNT, () => {
      const startedMs = performance.now();
      execFileSync(process.execPath, [TIPHYS_PATH, ...args], { stdio: ['ignore', 'ignore', 'inherit'] });
      return getSecondsSince(startedMs);
    }),
  );
}

/** Returns the median and the maximum time of seeks in both directions. */
function measureSeekMs(replayer: Replayer, seekToFrame: (frameIndex: number) => unknown): string {
  const durationsMs = buildArray(SEEK_COUNT, (seekIndex) => {
    const startedMs = performance.now();
    seekToFrame(Math.floor(replayer.lastFrameIndex * ((seekIndex * 0.618) % 1)));
    return performance.now() - startedMs;
  });
  return `${roundMeasurement(computeMedian(durationsMs))} / ${roundMeasurement(Math.max(...durationsMs))}`;
}

const tempDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-bench-'));
try {
  const file = path.join(tempDirectory, 'history.json');
  const rows = Object.entries(SHAPES).map(([shape, tasks]) => {
    const history = recordHistory(tasks);
    writeFileSync(file, JSON.stringify(history));
    const replayer = new Replayer(history);
    const metrics = {
      events: replayer.frames.length,
      MB: roundMeasurement(statSync(file).size / 1e6),
      'replay, s': measureCommandSeconds('replay', file),
      '-o json, s': measureCommandSeconds('replay', file, '-o', 'json'),
      'slider, ms': measureSeekMs(replayer, (frameIndex) => replayer.getWorkflow(frameIndex)),
      'why, ms': measureSeekMs(replayer, (frameIndex) =>
        buildExplanation({ workflow: replayer.getWorkflow(frameIndex), replayer, frameIndex }),
      ),
    };
    return [shape, metrics];
  });
  console.table(Object.fromEntries(rows));
} finally {
  rmSync(tempDirectory, { recursive: true });
}
