// Starts the built `tiphys ui`, and opens its pages in Chromium.
import { once } from 'node:events';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { createCliHarness } from '../support/cli.ts';
import { launchChromium } from './browser.ts';

export async function startUi(cli: ReturnType<typeof createCliHarness>, ...args: string[]) {
  const server = cli.spawnCli('ui', ...args);
  const exitMessage = server.result.then(({ stderr }) => [`tiphys ui exited with: ${stderr}`]);
  const [output] = await Promise.race([once(server.child.stdout, 'data'), exitMessage]);
  const link = new URL(output);
  return {
    ...server,
    link: link.href,
    origin: link.origin,
    token: new URLSearchParams(link.hash.slice(1)).get('token'),
  };
}

export function serveHistories(...histories: object[]) {
  const cli = createCliHarness();
  return startUi(cli, ...histories.map((history, index) => cli.writeFile(`${index}.json`, JSON.stringify(history))));
}

/** Shares one browser in a test file. A test fails if its page has a script error or a cross-origin request. */
export function setUpBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  return async function openPage(link: string, options: BrowserContextOptions = {}) {
    const context = await browser.newContext({ locale: 'en-US', viewport: { width: 1400, height: 900 }, ...options });
    const page = await context.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on(
      'console',
      (message) => /Content Security Policy|Trusted/.test(message.text()) && errors.push(message.text()),
    );
    page.on(
      'request',
      (request) => new URL(request.url()).origin !== new URL(link).origin && errors.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });
    await page.goto(link);
    return page;
  };
}

export function expectPolled<Value>(readValue: () => Promise<Value> | Value) {
  return expect.poll(readValue, { timeout: 30_000 });
}

/** Keyed by card label. */
export async function getCardPhases(page: Page) {
  const cards = await page
    .locator('.card')
    .evaluateAll((elements) => elements.map((card) => [card.querySelector('strong').textContent, card.dataset.phase]));
  return Object.fromEntries(cards);
}

export function getSectionText(page: Page, name: string) {
  return page.getByRole('region', { name, exact: true }).textContent();
}
