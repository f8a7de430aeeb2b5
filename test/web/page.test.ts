// The page in Chromium, on history files.
import { expect, test } from 'vitest';
import { replaySimulation } from '../replay/record-history.ts';
import { expectPolled, getCardPhases, getSectionText, serveHistories, setUpBrowser } from './support.ts';

const openPage = setUpBrowser();
const { replayer } = await replaySimulation(`
dag:
  tasks:
    - {name: fetch, template: echo, arguments: {parameters: [{name: text, value: hello}]}}
    - {name: flaky, template: flaky}
    - name: check
      depends: fetch
      template: exit
      withItems: [0, 3, 0]
      arguments: {parameters: [{name: code, value: "{{item}}"}]}
    - {name: publish, depends: check && flaky, template: pass}`);
const { history } = replayer;
const FINAL_PHASES = { fetch: 'Succeeded', flaky: 'Succeeded', check: 'Failed', publish: 'Omitted' };
const fetchRunningIndex = replayer.frames.findIndex(({ nodes }) =>
  nodes.some(({ name, phase }) => name === 'wf.fetch' && phase === 'Running'),
);
const getHeading = (page) => page.getByRole('complementary').getByRole('heading', { level: 2 }).textContent();

test('a failed workflow shows its root cause, which links to the node with its values and attempts', async () => {
  const page = await openPage((await serveHistories(history)).link);
  await expectPolled(() => getCardPhases(page)).toEqual(FINAL_PHASES);
  expect(await page.locator('.edges path').count()).toBe(3);
  await expectPolled(() => getSectionText(page, 'Why')).toMatch(/check\(1:3\) failed.*exit code 3/);

  await page.getByRole('region', { name: 'Why' }).getByRole('button', { name: 'check(1:3)' }).click();
  await expectPolled(() => getCardPhases(page)).toMatchObject({ 'check(0:0)': 'Succeeded', 'check(1:3)': 'Failed' });
  await expectPolled(() => getSectionText(page, 'Inputs')).toBe('Inputscode3');
  expect(await getSectionText(page, 'Outputs')).toBe('Outputsexit code3');
  await expectPolled(() => getSectionText(page, 'Log')).toContain('A history file contains no logs.');
  await page.getByRole('button', { name: 'Collapse check' }).click();
  await expectPolled(() => getCardPhases(page)).toEqual(FINAL_PHASES);

  await page.getByTitle('flaky', { exact: true }).click();
  await expectPolled(() => getSectionText(page, 'Attempts')).toMatch(/flaky\(0\).*exit code 1.*flaky\(1\)/);
});

test('the slider updates the whole page, and a link without the token opens the same node and event', async () => {
  const { link, token } = await serveHistories(history);
  const page = await openPage(link, { permissions: ['clipboard-read', 'clipboard-write'] });
  await page.getByTitle('fetch', { exact: true }).click();
  await expectPolled(() => getSectionText(page, 'Outputs')).toContain('hello');
  const finalBounds = await page.getByTitle('publish', { exact: true }).boundingBox();

  await page.getByRole('slider').fill(String(fetchRunningIndex));
  const earlierPhases = { fetch: 'Running', flaky: 'Running', check: 'Not started', publish: 'Not started' };
  await expectPolled(() => getCardPhases(page)).toEqual(earlierPhases);
  await expectPolled(() => getSectionText(page, 'Why')).toContain('fetch is running');
  expect(await page.getByRole('region', { name: 'Outputs' }).count()).toBe(0);
  expect(await page.locator('.workflow-header .badge').textContent()).toBe('Running');
  expect(await page.getByTitle('publish', { exact: true }).boundingBox()).toEqual(finalBounds);

  await page.getByRole('button', { name: 'Copy a link' }).click();
  const copiedLink = await page.evaluate(() => navigator.clipboard.readText());
  expect(copiedLink + page.url()).not.toContain(token);
  const tab = await page.context().newPage();
  await tab.goto(copiedLink);
  await expectPolled(() => getCardPhases(tab)).toEqual(earlierPhases);
  expect(await getHeading(tab)).toBe('fetch');
  expect(await page.context().cookies()).toEqual([]);

  const anonymousPage = await openPage(copiedLink);
  await anonymousPage.getByText('Unauthorized').waitFor();
  await anonymousPage.goto(link);
  await expectPolled(() => getCardPhases(anonymousPage)).toEqual(FINAL_PHASES);
});

test('the list and the workflow page are navigable by keyboard', async () => {
  const otherHistory = (await replaySimulation('dag: {tasks: [{name: a, template: pass}]}')).replayer.history;
  const page = await openPage((await serveHistories(otherHistory, history)).link);
  async function pressKeys(...keys: string[]) {
    for (const key of keys) await page.keyboard.press(key);
  }
  await expectPolled(() => page.getByRole('row').count()).toBe(3);
  await pressKeys('/', ...'failed');
  await expectPolled(() => page.getByRole('row').count()).toBe(2);
  await pressKeys('Enter');
  await page.getByRole('slider').waitFor();

  const steps = [
    ['j', 'wf'],
    ['j', 'fetch'],
    ['j', 'flaky'],
    ['k', 'fetch'],
    ['f', 'check(1:3)'],
    ['Escape', 'Overview'],
  ];
  for (const [key, label] of steps) {
    await pressKeys(key);
    await expectPolled(() => getHeading(page)).toBe(label);
  }
  await pressKeys('/', ...'flak');
  await page.getByText('3 nodes found').waitFor();
  await pressKeys('Enter');
  await expectPolled(() => getHeading(page)).toBe('flaky');
  await pressKeys('o');
  await expectPolled(() => getCardPhases(page)).toMatchObject({ 'flaky(0)': 'Failed', 'flaky(1)': 'Succeeded' });
  await pressKeys('[');
  await expectPolled(() => page.getByRole('slider').inputValue()).toBe(String(replayer.lastFrameIndex - 1));
  await pressKeys('n', 't');
  await page.getByLabel('Only the critical path').press('Space');
  await expectPolled(() => page.locator('.row .name .truncate').allTextContents()).toEqual([
    'wf',
    'fetch',
    'check',
    'check(2:0)',
  ]);
  await pressKeys('?');
  await page.getByText('Next failed step').waitFor();
});

test('a wide loop renders few elements, shows its failure first, and can be scrolled to its end', async () => {
  const wideLoop = await replaySimulation(`
dag:
  tasks:
    - name: shard
      template: exit
      withSequence: {count: 2000}
      arguments: {parameters: [{name: code, value: "{{= item == '1500' ? 1 : 0 }}"}]}`);
  const page = await openPage((await serveHistories(wideLoop.replayer.history)).link);
  await expectPolled(() => getCardPhases(page)).toEqual({ shard: 'Failed' });
  await page.getByRole('button', { name: 'Expand shard' }).click();
  await expectPolled(() => getCardPhases(page)).toHaveProperty(['shard(1500:1500)'], 'Failed');
  await page.getByRole('button', { name: 'and 1,988 more' }).waitFor();

  await page.getByRole('button', { name: 'Timeline' }).click();
  await page.locator('.timeline .scroller').evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  await page.locator('.row', { hasText: 'shard(1999:1999)' }).waitFor();
  expect(await page.locator('.row').count()).toBeLessThan(60);
});

test('the page supports dark mode and a narrow window, and retains its data when the server stops', async () => {
  const server = await serveHistories(history);
  const page = await openPage(server.link, { colorScheme: 'dark', viewport: { width: 380, height: 700 } });
  await page.getByRole('slider').waitFor();
  const getBackgroundRed = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]));
  expect(await getBackgroundRed()).toBeLessThan(50);
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await getBackgroundRed()).toBeGreaterThan(200);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(380);

  server.child.kill();
  await expectPolled(() => page.getByRole('alert').textContent()).toContain('Disconnected');
  await page.getByRole('slider').fill(String(fetchRunningIndex));
  await expectPolled(() => getCardPhases(page)).toMatchObject({ fetch: 'Running' });
});
