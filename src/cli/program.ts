import manifest from '../../package.json' with { type: 'json' };
import { addAdminCommands } from './commands/admin.ts';
import { CliCommand } from './commands/command.ts';
import { addDebugCommands } from './commands/debug.ts';
import { addLocalCommands } from './commands/local.ts';
import { addRerunCommands } from './commands/rerun.ts';
import { addWorkflowCommands } from './commands/workflows.ts';

export function createProgram(): CliCommand {
  const program = new CliCommand('tiphys').description(manifest.description).version(manifest.version);
  addLocalCommands(program);
  addWorkflowCommands(program);
  addDebugCommands(program);
  addRerunCommands(program);
  addAdminCommands(program);
  return program;
}
