// The web UI in Chromium, against a cluster.
import { it, onTestFinished } from 'vitest';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../../support/cli.ts';
import { createNamespace, environment } from '../../support/cluster.ts';
import { expectPolled, getCardPhases, getSectionText, setUpBrowser, startUi } from '../../web/support.ts';

const openPage = setUpBrowser();

it("shows a workflow's progress, its failure with the pod's log, and its deletion", async () => {
  const namespace = await createNamespace();
  onTestFinished(() => namespace.delete());
  const steps = ['gate', 'crash'].map((name) => [{ name, template: name }]);
  const templates = [
    { name: 'main', steps },
    { name: 'gate', suspend: {} },
    buildShellTemplate('crash', 'echo no disk; exit 3'),
  ];
  const name = await namespace.submit(buildWorkflow({ templates }));
  const cli = createCliHarness();
  const targetFlags = ['--kubeconfig', environment.kubeconfig, '-n', namespace.name];
  const page = await openPage((await startUi(cli, ...targetFlags)).link);
  await expectPolled(() => page.locator('.source').textContent()).toContain(namespace.name);
  await page.getByRole('link', { name }).click();
  await expectPolled(() => getCardPhases(page)).toEqual({ gate: 'Suspended' });

  await cli.spawnCli('resume', name, ...targetFlags).result;
  await expectPolled(() => getCardPhases(page)).toEqual({ gate: 'Succeeded', crash: 'Failed' });
  await expectPolled(() => getSectionText(page, 'Why')).toMatch(/crash failed.*no disk/);

  await namespace.runKubectl('delete', 'workflow', name);
  await page.getByText('this workflow has been deleted').waitFor();
}, 120_000);
