import { expect, it } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';

it.each([
  ['run --only a w.yaml', '--only and --from require each other'],
  ['run --from history.json', '--only and --from require each other'],
  ['run', "missing required argument 'file'"],
  ['run w.yaml --max-pods 0', 'a positive integer'],
  ['lint w.yaml --max-workflow-nodes 1e3', 'a positive integer'],
  ['submit w.yaml --priority 1.5', 'an integer'],
  ['ui --port 65536', 'an integer from 0 to 65535'],
  ['why w --tail=-1', 'an integer from 0'],
  ['list --status Failed,Stuck', 'The phases are Pending, Running'],
  ['logs w --since-time yesterday', 'RFC 3339'],
  ['controller --codec-origin https://ui.example/path', 'an origin without a path'],
])('rejects `tiphys %s` before it runs the command', async (commandLine, expectedMessage) => {
  const program = createProgram();
  for (const command of program.commands) command.exitOverride().configureOutput({ writeErr() {} });
  await expect(program.parseAsync(commandLine.split(' '), { from: 'user' })).rejects.toThrow(expectedMessage);
});
