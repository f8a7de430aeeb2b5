import { expect, it } from 'vitest';
import type { NodeStatus } from '../../src/api/index.ts';
import { buildWorkflow, createCliHarness } from '../support/cli.ts';

it('a local run passes inputs and a large result to a non-root step, and captures the outputs of a daemon', {
  timeout: 120_000,
}, async () => {
  const { writeFile, runWorkflow } = createCliHarness();
  const buildScript = (source: string) => ({ image: 'busybox', command: ['sh', '-e'], source });
  const buildOutputs = (path: string) => ({ parameters: [{ name: 'value', valueFrom: { path } }] });
  const templates = [
    {
      name: 'main',
      steps: [
        [
          { name: 'server', template: 'server' },
          { name: 'produce', template: 'produce' },
        ],
        [
          {
            name: 'check',
            template: 'check',
            arguments: { parameters: [{ name: 'text', value: '{{steps.produce.outputs.result}}' }] },
          },
        ],
      ],
    },
    {
      name: 'server',
      daemon: true,
      script: buildScript('echo served >/tmp/p; sleep 600'),
      outputs: buildOutputs('/tmp/p'),
    },
    { name: 'produce', script: buildScript('printf %0300000d 0') },
    {
      name: 'check',
      inputs: {
        parameters: [{ name: 'text' }],
        artifacts: [
          { name: 'nested', path: '/tmp/job/inputs/nested', raw: { data: 'a' } },
          { name: 'present', path: '/tmp/job/present', optional: true, raw: { data: 'b' } },
          { name: 'absent', path: '/tmp/job/absent', optional: true, s3: { key: 'no-such-key' } },
        ],
      },
      script: {
        ...buildScript(`text='{{inputs.parameters.text}}'; cd /tmp/job; mkdir outputs
          echo \${#text} $(cat inputs/nested present) $(stat -c %u present) * >outputs/p`),
        securityContext: { runAsUser: 1300 },
      },
      outputs: buildOutputs('/tmp/job/outputs/p'),
    },
  ];
  const { code, stdout, stderr } = await runWorkflow(
    writeFile('workflow.yaml', buildWorkflow({ templates })),
    '-o',
    'json',
  );
  expect(code, stderr.slice(-2000)).toBe(0);
  const nodes: NodeStatus[] = Object.values(JSON.parse(stdout).status.nodes);
  const getValue = (name: string) =>
    nodes.find(({ displayName }) => displayName === name)?.outputs?.parameters?.[0]?.value;
  expect([getValue('server'), getValue('check')]).toEqual(['served', '300000 ab 1300 inputs outputs present']);
});
