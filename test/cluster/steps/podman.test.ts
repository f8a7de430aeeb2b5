import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { PODS, SECRETS } from '../../../src/api/resources.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../../support/cli.ts';
import { defineKubeletContractTests } from '../../support/kubelet-contract.ts';
import { buildShellContainer, startLocalNode, TEST_IMAGE, type TestNode } from '../../support/local-node.ts';
import { createIsolatedPodman } from '../../support/podman.ts';

let engine: ReturnType<typeof createIsolatedPodman>;

beforeAll(async () => {
  engine = createIsolatedPodman();
  for (const [name, value] of Object.entries(engine.environment)) vi.stubEnv(name, value);
  await engine.importBusybox(TEST_IMAGE, 'ENTRYPOINT ["echo", "entry"]', 'CMD ["default"]');
});
afterAll(() => engine.remove());

describe('the kubelet on Podman', () => {
  let node: TestNode;
  beforeAll(async () => {
    node = await startLocalNode('podman');
  });
  afterAll(async () => {
    await node.stop();
    expect(engine.runPodman('ps', '--all', '--quiet')).toBe('');
    expect(engine.runPodman('network', 'ls', '--quiet')).toBe('podman');
  });

  defineKubeletContractTests(() => node);

  it("keeps long and multi-line Secret values off the engine's command line", async () => {
    const stringData = {
      SSH_PRIVATE_KEY: 'hidden\r\n"two" $lines\n',
      LONG: 'hidden'.repeat(10_000),
      'tls.key': 'hidden\nkey',
    };
    await node.cluster.create(SECRETS, { metadata: { name: 'large' }, stringData });
    const script =
      'printf %s "$SSH_PRIVATE_KEY$LONG" | md5sum; grep -c tls.key=hid /proc/$$$$/environ; echo up; sleep 600; :';
    const pod = await node.createPod({
      containers: [buildShellContainer(script, { envFrom: [{ secretRef: { name: 'large' } }] })],
    });
    await pod.waitForOutput('up');
    const digest = createHash('md5')
      .update(stringData.SSH_PRIVATE_KEY + stringData.LONG)
      .digest('hex');
    expect(pod.getOutput()).toEqual([`${digest}  -`, '1', 'up']);
    const containerIds = engine.runPodman('ps', '--quiet').split('\n');
    const commandLines = engine.runPodman('inspect', '--format={{.Config.CreateCommand}}', ...containerIds);
    await node.cluster.delete(PODS, pod.key, { gracePeriodSeconds: 0 });
    expect(commandLines).toContain('--env=LONG ');
    expect(commandLines).not.toContain('hidden');
  });

  it("never puts a step's variable where it would configure the engine", async () => {
    const { state } = await node.runPod({
      containers: [buildShellContainer('true', { env: [{ name: 'CONTAINERS_CONF', value: 'a\nb' }] })],
    });
    expect(state?.terminated?.message).toContain(
      'the variable CONTAINERS_CONF affects the engine and must be one line',
    );
  });

  it("uses the image's entrypoint where there is no command", async () => {
    const containers = [{ name: 'bare' }, { name: 'with-args', args: ['--flag'] }].map((container) => ({
      ...container,
      image: TEST_IMAGE,
    }));
    expect((await node.runPod({ containers })).output.toSorted()).toEqual(['entry --flag', 'entry default']);
  });
});

describe('tiphys run with Podman', { timeout: 120_000 }, () => {
  const createAutoRuntimeCli = () => createCliHarness({ TIPHYS_RUNTIME: 'auto' });

  it('runs the steps in their images, with artifacts between them', async () => {
    await engine.importBusybox('docker.io/library/alpine:3.22');
    const { code, stdout } = await createAutoRuntimeCli().runWorkflow('examples/ci.yaml');
    expect(stdout).toMatch(/^Steps run in their images on podman\.\n.*package \| built slugify/s);
    expect(code).toBe(0);
  });

  it('falls back to bubblewrap with the reason when no registry responds', async () => {
    const { writeFile, runWorkflow } = createAutoRuntimeCli();
    const { code, stdout } = await runWorkflow(
      writeFile('w.yaml', buildWorkflow({ templates: [buildShellTemplate('main', 'true', 'absent')] })),
    );
    expect(stdout).toMatch(/^Steps run in a bubblewrap sandbox.*podman cannot pull absent: .*127\.0\.0\.1:1/s);
    expect(code).toBe(0);
  });

  it('fails a step whose image cannot exist, and does not fall back to bubblewrap', async () => {
    const { writeFile, runWorkflow } = createAutoRuntimeCli();
    const { code, stdout } = await runWorkflow(
      writeFile('w.yaml', buildWorkflow({ templates: [buildShellTemplate('main', 'true', 'oci:/tmp')] })),
    );
    expect(stdout).toMatch(/^Steps run in their images on podman.*ErrImagePull: .*invalid reference/s);
    expect(code).toBe(1);
  });

  it('leaves no container behind after SIGKILL', async () => {
    const { writeFile, startRun } = createAutoRuntimeCli();
    const { child, waitForOutput } = startRun(
      writeFile('w.yaml', buildWorkflow({ templates: [buildShellTemplate('main', 'echo up; sleep 600', TEST_IMAGE)] })),
    );
    await waitForOutput('| up');
    child.kill('SIGKILL');
    await expect
      .poll(() => engine.runPodman('network', 'ls', '--quiet'), { timeout: 30_000, interval: 500 })
      .toBe('podman');
    expect(engine.runPodman('ps', '--all', '--quiet')).toBe('');
  });
});
