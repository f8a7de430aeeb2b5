import { expect, it } from 'vitest';
import { CheckpointParser, serializeCheckpoint } from '../../../src/temporal/workflows/checkpoint-text.ts';
import { Simulation } from '../../engine/support/simulator.ts';

it('writes a shared value and an inline template once, and reads them back', async () => {
  const [value, source] = ['v'.repeat(1000), 's'.repeat(1000)];
  const simulation = await Simulation.start(`
    entrypoint: main
    parallelism: 1
    templates:
    - name: main
      steps:
      - - name: a
          withSequence: {count: "50"}
          arguments: {parameters: [{name: p, value: "{{item}}{{=sprig.repeat(1000, 'v')}}"}]}
          inline: {inputs: {parameters: [{name: p}]}, script: {image: i, source: ${source}}}`);
  const checkpoint = { state: simulation.run(0.5).state, token: 'token', outgoing: { commands: [], finished: false } };
  const text = [...serializeCheckpoint(checkpoint)].join('');
  // Once in its table, and once in the running pod's inputs or in the spec.
  expect([value, source].map((part) => text.split(part).length - 1)).toEqual([2, 2]);
  const parser = new CheckpointParser();
  parser.addChunk({ text });
  expect(parser.checkpoint).toEqual(checkpoint);
});
