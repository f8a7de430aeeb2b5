import { globSync, readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { createFile } from '../artifacts/support.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../support/cli.ts';
import { startForwardProxy } from '../support/proxy.ts';
import { createSelfSignedCertificate, startHttpServer } from '../support/servers.ts';

it("a local run loads an input through the host's proxy and CA, and preserves a symlink in a named bucket", {
  timeout: 120_000,
}, async () => {
  const tls = await createSelfSignedCertificate('files.invalid');
  const server = await startHttpServer((_, response) => response.end('downloaded'), tls);
  onTestFinished(server.stop);
  const proxy = await startForwardProxy({ 'files.invalid:443': server.port });
  onTestFinished(proxy.stop);
  // The proxy also applies to the run's program downloads, so `doctor` installs those programs first.
  await createCliHarness().spawnCli('doctor', '--local').result;
  const { stateDirectory, writeFile, runWorkflow } = createCliHarness({
    HTTPS_PROXY: proxy.url,
    NO_PROXY: '',
    SSL_CERT_FILE: createFile(tls.cert),
  });

  const tree = { name: 'tree', path: '/tmp/tree', s3: { bucket: 'named', key: 'tree' } };
  const templates = [
    { name: 'main', steps: ['produce', 'check'].map((name) => [{ name, template: name }]) },
    {
      ...buildShellTemplate(
        'produce',
        'mkdir -p /tmp/tree/empty && cp /tmp/input /tmp/tree/file && ln -s file /tmp/tree/link',
      ),
      inputs: { artifacts: [{ name: 'input', path: '/tmp/input', http: { url: 'https://files.invalid/input' } }] },
      outputs: { artifacts: [{ ...tree, archive: { none: {} } }] },
    },
    {
      ...buildShellTemplate(
        'check',
        'cd /tmp/tree; echo "$(ls -d empty) $(readlink link) $(cat link) proxy=$HTTPS_PROXY."',
      ),
      inputs: { artifacts: [tree] },
    },
  ];
  const { code, stdout, stderr } = await runWorkflow(writeFile('workflow.yaml', buildWorkflow({ templates })));
  expect(stdout + stderr).toContain('empty file downloaded proxy=.');
  expect(code).toBe(0);
  const storedFiles = globSync(`${stateDirectory}/tiphys/runs/*/artifacts/named/tree/file`);
  expect(storedFiles.map((path) => readFileSync(path, 'utf8'))).toEqual(['downloaded']);
});
