import { type CliCommand, NAME_HELP, NAMES_HELP, WORKFLOW_FORMATS } from './command.ts';
import { collectValue, parseSelector } from './parsers.ts';

function addRerunOptions(command: CliCommand): CliCommand {
  return command
    .addFollowOptions()
    .option('--dry-run', 'only print the steps that would be rerun')
    .addOutputOption(WORKFLOW_FORMATS, 'print the workflow in this format');
}

export function addRerunCommands(program: CliCommand): void {
  addRerunOptions(program.command('retry'))
    .description('rerun the failed steps of workflows, reusing the steps that succeeded')
    .argument('[workflow...]', NAMES_HELP)
    .option('--with <file>', 'retry with this Workflow or template; unchanged steps are reused', collectValue)
    .option('--node <node>', 'rerun only this failed step, even while the workflow is running', collectValue)
    .option('-p, --parameter <name=value>', 'override a parameter', collectValue)
    .option('--restart-successful', 'also rerun the steps that match --node-field-selector')
    .option('--node-field-selector <fields>', 'a node selector, such as templateName=train', parseSelector)
    .addSelectorOptions()
    .addTargetOptions()
    .addExamples({
      'Rerun the failed steps': 'tiphys retry @latest',
      'Preview what a fixed manifest would rerun': 'tiphys retry @latest --with fixed.yaml --dry-run',
      'Rerun one failed step while the others continue': 'tiphys retry pipeline-x7k2p --node upload',
    })
    .setLazyAction(async () => (await import('../workflows/rerun.ts')).runRetryCommand);

  addRerunOptions(program.command('skip'))
    .description('skip a failed step and continue the workflow, with outputs that you supply')
    .argument('<workflow>', NAME_HELP)
    .argument('<node>', 'the failed step')
    .option('--outputs <file>', "a YAML or JSON file with the step's result, parameters and artifacts")
    .option('-p, --output-parameter <name=value>', 'set an output parameter', collectValue)
    .addTargetOptions()
    .addExamples({
      'Skip a step that has no outputs': 'tiphys skip @latest notify',
      'Supply an output that later steps need': 'tiphys skip pipeline-x7k2p count -p rows=1200',
    })
    .setLazyAction(async () => (await import('../workflows/rerun.ts')).runSkipCommand);
}
