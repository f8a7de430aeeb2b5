// Times the page of `tiphys ui` in Chromium, on workflows of 10,000 nodes: npm run bench -- ui
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { launchChromium } from '../test/web/browser.ts';
import { TIPHYS_PATH } from './support/build.ts';
import { recordHistory, SHAPES } from './support/large-histories.ts';
import { computeMedian, getSecondsSince, roundMeasurement } from './support/numbers.ts';

const ROUND_COUNT = 3;
const SLIDER_MOVE_COUNT = 40;

/** The script waits for one more animation frame, which begins only after the previous one is painted. */
function buildPaintWaitScript(selector: string): string {
  return `(async () => {
    while (!document.querySelector('${selector}')) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  })()`;
}

function buildSliderMoveScript(fraction: number): string {
  return `(async () => {
    const slider = document.querySelector('input[type=range]');
    const startedMs = performance.now();
    slider.value = Math.floor(slider.max * ${fraction});
    slider.dispatchEvent(new Event('input'));
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    if (!slider.ariaValueText.replace(/[^\\d ]/g, '').startsWith(' ' + slider.value + ' ')) throw new Error('the displayed frame does not match the slider value');
    return performance.now() - startedMs;
  })()`;
}

/** Returns the median and the maximum time of slider moves in both directions. */
async function measureSliderMs(page: Page): Promise<string> {
  const durationsMs: number[] = [];
  for (let moveIndex = 1; moveIndex <= SLIDER_MOVE_COUNT; moveIndex++)
    durationsMs.push(await page.evaluate(buildSliderMoveScript((moveIndex * 0.618) % 1)));
  return `${roundMeasurement(computeMedian(durationsMs))} / ${roundMeasurement(Math.max(...durationsMs))}`;
}

/** Measures the seconds from a new browser context's first request until the graph, and then the slider, is painted. */
async function loadPage(
  browser: Browser,
  url: string,
): Promise<{ page: Page; graphSeconds: number; sliderSeconds: number }> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const startedMs = performance.now();
  await page.goto(url, { waitUntil: 'commit' });
  await page.evaluate(buildPaintWaitScript('.card'));
  const graphSeconds = getSecondsSince(startedMs);
  await page.evaluate(buildPaintWaitScript('input[type=range]'));
  return { page, graphSeconds, sliderSeconds: getSecondsSince(startedMs) };
}

async function measureUi(browser: Browser, file: string): Promise<Record<string, number | string>> {
  const startedMs = performance.now();
  const server = spawn(process.execPath, [TIPHYS_PATH, 'ui', file], { stdio: ['ignore', 'pipe', 'ignore'] });
  try {
    const url = String(await once(server.stdout, 'data')).trim();
    const commandSeconds = getSecondsSince(startedMs);
    const pageLoads = [];
    for (let round = 0; round < ROUND_COUNT; round++) {
      pageLoads.push(await loadPage(browser, url));
      await pageLoads.at(-1)?.page.close();
    }
    const { page } = await loadPage(browser, url);
    const graphMs = await measureSliderMs(page);
    await page.keyboard.press('t');
    const timelineMs = await measureSliderMs(page);
    await page.close();
    return {
      'link printed, s': commandSeconds,
      'graph shown, s': computeMedian(pageLoads.map(({ graphSeconds }) => graphSeconds)),
      'slider ready, s': computeMedian(pageLoads.map(({ sliderSeconds }) => sliderSeconds)),
      'move on graph, ms': graphMs,
      'move on timeline, ms': timelineMs,
    };
  } finally {
    server.kill();
  }
}

const tempDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-bench-'));
const browser = await launchChromium();
try {
  const file = path.join(tempDirectory, 'history.json');
  const rows = [];
  for (const [shape, tasks] of Object.entries(SHAPES)) {
    writeFileSync(file, JSON.stringify(recordHistory(tasks)));
    rows.push([shape, await measureUi(browser, file)]);
  }
  console.table(Object.fromEntries(rows));
} finally {
  await browser.close();
  rmSync(tempDirectory, { recursive: true });
}
