// The page in Chromium, on local runs.
import { expect, test } from 'vitest';
import { buildNodes, storeRun } from '../cli/stored-runs.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';
import { expectPolled, getCardPhases, getSectionText, setUpBrowser, startUi } from './support.ts';

const openPage = setUpBrowser();
const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

test('a run appears in the list, and its page updates until it fails and can seek through its history', async () => {
  const cli = createCliHarness();
  const page = await openPage((await startUi(cli, '--local')).link);
  await page.getByText('No workflows yet').waitFor();

  const steps = ['greet', 'approval', 'crash'].map((name) => [{ name, template: name }]);
  const templates = [
    { name: 'main', steps },
    buildShellTemplate('greet', 'echo hello'),
    { name: 'approval', suspend: {} },
    buildShellTemplate('crash', 'echo no disk; exit 3'),
  ];
  const run = cli.startRun(cli.writeFile('workflow.yaml', buildWorkflow({ templates })));
  await page.getByRole('link', { name: /^test-/ }).click();
  await expectPolled(() => getCardPhases(page)).toEqual({ greet: 'Succeeded', approval: 'Suspended' });
  await page.getByRole('button', { name: 'Live' }).waitFor();
  await page.getByTitle('greet', { exact: true }).click();
  await expectPolled(() => getSectionText(page, 'Log')).toBe('Loghello');
  await page.keyboard.press('Escape');

  expect((await cli.spawnCli('resume', '--local', '@latest').result).code).toBe(0);
  await expectPolled(() => getCardPhases(page)).toEqual({ greet: 'Succeeded', approval: 'Succeeded', crash: 'Failed' });
  await expectPolled(() => getSectionText(page, 'Why')).toMatch(/crash failed.*exit code 3.*no disk/);
  await run.result;
  await expectPolled(() => page.locator('.history-bar').textContent()).toContain('Workflow failed');
  await page.getByRole('slider').press('Home');
  await expectPolled(() => getCardPhases(page)).toMatchObject({ approval: 'Not started', crash: 'Not started' });
}, 120_000);

test('a run with no history is rendered from its object, and markup in names, values and logs is escaped', async () => {
  const cli = createCliHarness();
  const parameters = [{ name: '__proto__', value: MARKUP }];
  const nodes = buildNodes(
    { id: 'markup', type: 'DAG', phase: 'Running', children: ['markup-1'] },
    {
      id: 'markup-1',
      name: `markup.${MARKUP}`,
      displayName: MARKUP,
      boundaryID: 'markup',
      phase: 'Failed',
      message: MARKUP,
      inputs: { parameters },
    },
  );
  await storeRun(
    cli.stateDirectory,
    'markup',
    { status: { phase: 'Running', message: MARKUP, nodes } },
    { 'markup-1': `\u001b[31m${MARKUP}\n` },
  );
  const page = await openPage((await startUi(cli, '--local')).link);
  await expectPolled(() => page.getByRole('row').last().textContent()).toContain(`markup${MARKUP}Interrupted`);
  await page.getByRole('link', { name: 'markup' }).click();

  await expectPolled(() => getCardPhases(page)).toEqual({ [MARKUP]: 'Failed' });
  await page.getByText('tiphys attach markup').waitFor();
  await page.getByText('Only the latest state is available.').waitFor();
  await page.locator('.card').click();
  await expectPolled(() => getSectionText(page, 'Inputs')).toBe(`Inputs__proto__${MARKUP}`);
  await expectPolled(() => getSectionText(page, 'Log')).toBe(`Log${MARKUP}`);
  expect(await getSectionText(page, 'Why')).toContain(MARKUP);
  await page.keyboard.press('t');
  await expectPolled(() => page.locator('.row').last().textContent()).toContain(MARKUP);
  expect(await page.locator('main img, body script').count()).toBe(0);
  expect(await page.title()).toBe('markup · Interrupted · Tiphys');
});
