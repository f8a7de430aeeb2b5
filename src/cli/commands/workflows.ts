// The commands that mirror `argo`, with the same flags.
import { Argument, Option } from 'commander';
import { type CliCommand, DATA_FORMATS, NAME_HELP, NAMES_HELP, WORKFLOW_FORMATS } from './command.ts';
import { collectLabels, collectValue, parseCount, parseInteger, parseSelector, parseTime } from './parsers.ts';

const WORKFLOW_PHASES = ['Pending', 'Running', 'Succeeded', 'Failed', 'Error'];
const FOLLOW_FLAGS = ['wait', 'watch', 'log'];

function addNodeFilterOptions(command: CliCommand): CliCommand {
  return command
    .addStatusOption('print only the steps in these phases', [...WORKFLOW_PHASES, 'Skipped', 'Omitted'])
    .option('--node-field-selector <fields>', 'print only the steps that match, such as templateName=build');
}

function addFilterOptions(command: CliCommand): CliCommand {
  return command
    .option('-A, --all-namespaces', 'select from all namespaces')
    .option('--prefix <text>', 'select workflows by name prefix', parseSelector)
    .addStatusOption('select workflows in these phases', WORKFLOW_PHASES)
    .option('--completed', 'select completed workflows')
    .option('--resubmitted', 'select resubmitted workflows')
    .option('--older <duration>', 'select workflows that completed longer ago, such as 10m, 3h or 7d', parseSelector);
}

function addBulkCommand(program: CliCommand, name: string): CliCommand {
  const command = program.command(name).argument('[workflow...]', NAMES_HELP);
  return command.option('--dry-run', 'only print the affected workflows').addSelectorOptions();
}

function addSubmitCommand(program: CliCommand): void {
  const command = program
    .command('submit')
    .description('submit workflows, without waiting for them')
    .argument('[file...]', 'files, directories, or - for stdin')
    .option('--from <kind/name>', 'submit from a cronwf, wftmpl or cwftmpl in the cluster')
    .addInputOptions()
    .option('--name <name>', 'override metadata.name')
    .option('--generate-name <prefix>', 'override metadata.generateName')
    .option('-l, --labels <key=value,...>', 'add labels', collectLabels)
    .option('--serviceaccount <name>', 'run the pods as this service account')
    .option('--priority <number>', 'the workflow priority; higher runs first', parseInteger)
    .option('--scheduled-time <time>', 'the value of workflow.scheduledTime', parseTime)
    .addIgnoredOption('--strict')
    .addOption(new Option('--strict=false', 'on a cluster, allow unknown fields').implies({ strict: false }))
    .addOption(new Option('--dry-run', 'print the workflow without creating it').conflicts(FOLLOW_FLAGS))
    .addOption(new Option('--server-dry-run', 'like --dry-run, with server-side validation').conflicts(FOLLOW_FLAGS))
    .addOutputOption(WORKFLOW_FORMATS)
    .addRuntimeOption()
    .option('--max-pods <count>', 'the maximum concurrent steps of a local run', parseCount);
  addNodeFilterOptions(command)
    .addFollowOptions()
    .addTargetOptions()
    .addExamples({
      'Submit with a parameter, and watch': 'tiphys submit pipeline.yaml -p branch=main --watch',
      'Run a CronWorkflow now': 'tiphys submit --from cronwf/nightly',
      'Start a local run in the background, and save its name': 'name=$(tiphys submit --local pipeline.yaml -o name)',
    })
    .setLazyAction(async () => (await import('../workflows/submit.ts')).runSubmitCommand);
}

function addReadCommands(program: CliCommand): void {
  addFilterOptions(program.command('list').addSelectorOptions())
    .description('list workflows')
    .addOption(new Option('--running', 'select workflows that have not completed').conflicts('completed'))
    .option('--since <duration>', 'select workflows created within this duration')
    .addOutputOption(WORKFLOW_FORMATS)
    .option('--no-headers', 'omit the table header')
    .addIgnoredOption('--chunk-size <count>')
    .addTargetOptions()
    .addExamples({
      'List running workflows in all namespaces': 'tiphys list -A --running',
      'List the failures of the last day': 'tiphys list --status Failed,Error --since 1d',
      'List local runs': 'tiphys list --local',
    })
    .setLazyAction(async () => (await import('../workflows/list.ts')).runListCommand);

  addNodeFilterOptions(program.command('get').argument('<workflow...>', NAMES_HELP))
    .description('print a workflow and its steps')
    .addOutputOption([...WORKFLOW_FORMATS, 'short'])
    .option('--no-color', 'disable color')
    .option('--no-utf8', 'draw the tree in ASCII')
    .addTargetOptions()
    .addExamples({
      'Print the failed steps of the latest workflow': 'tiphys get @latest --status Failed,Error',
      'Read a field in a script': 'tiphys get pipeline-x7k2p -o json | jq -r .status.phase',
    })
    .setLazyAction(async () => (await import('../workflows/get.ts')).runGetCommand);

  addNodeFilterOptions(program.command('watch').argument('<workflow>', NAME_HELP))
    .description('watch a workflow until it completes, and exit 1 unless it succeeded')
    .addOutputOption(DATA_FORMATS, 'print only the final Workflow to stdout')
    .addTargetOptions()
    .addExamples({ 'Deploy if the latest workflow succeeds': 'tiphys watch @latest && ./deploy' })
    .setLazyAction(async () => (await import('../workflows/watch.ts')).runWatchCommand);

  program
    .command('logs')
    .description("print the logs of a workflow's steps")
    .argument('<workflow>', NAME_HELP)
    .argument('[step]', 'a step or pod name (default: all)')
    .option('-c, --container <name>', 'the container (default: main, or every container of a containerSet)')
    .option('-f, --follow', 'stream the logs until the workflow completes')
    .option('--grep <pattern>', 'print only lines that match this regular expression')
    .option('--tail <count>', 'print only the last lines of each step', parseInteger)
    .option('-l, --selector <labels>', 'a label selector for the pods')
    .addOption(new Option('--since <duration>', 'print only lines newer than this (cluster)').conflicts('sinceTime'))
    .option('--since-time <time>', 'print only lines after this timestamp (cluster)', parseTime)
    .option('--timestamps', 'prefix each line with its timestamp (cluster)')
    .option('-p, --previous', 'print the log of the previous container instance (cluster)')
    .option('--no-color', 'disable color')
    .addTargetOptions()
    .addExamples({
      'Follow every step of the latest workflow': 'tiphys logs @latest --follow',
      'Print the last lines of one step': 'tiphys logs pipeline-x7k2p build --tail 20',
    })
    .setLazyAction(async () => (await import('../workflows/logs.ts')).runLogsCommand);
}

function addActionCommands(program: CliCommand): void {
  addBulkCommand(program, 'stop')
    .description('stop workflows, and run their exit handlers')
    .option('--node-field-selector <fields>', 'fail only the suspend steps that match', parseSelector)
    .option('--message <text>', 'the message of the failed suspend steps')
    .addTargetOptions()
    .addExamples({
      'Stop the latest workflow': 'tiphys stop @latest',
      'Reject an approval': "tiphys stop release-x7k2p --node-field-selector displayName=approve --message 'not today'",
    })
    .setLazyAction(async () => (await import('../workflows/actions.ts')).runStopCommand);

  addBulkCommand(program, 'terminate')
    .description('terminate workflows immediately, without running their exit handlers')
    .addTargetOptions()
    .addExamples({ 'Preview which workflows would be terminated': 'tiphys terminate -l team=data --dry-run' })
    .setLazyAction(async () => (await import('../workflows/actions.ts')).runTerminateCommand);

  program
    .command('suspend')
    .description('suspend workflows: running steps complete, and no new steps start')
    .argument('<workflow...>', NAMES_HELP)
    .addTargetOptions()
    .addExamples({ 'Suspend the latest workflow': 'tiphys suspend @latest' })
    .setLazyAction(async () => (await import('../workflows/actions.ts')).runSuspendCommand);

  program
    .command('resume')
    .description('resume suspended workflows and their suspend steps')
    .argument('<workflow...>', NAMES_HELP)
    .option('--node-field-selector <fields>', 'resume only the suspend steps that match', parseSelector)
    .option('-p, --output-parameter <name=value>', 'supply an output parameter of a suspend step', collectValue)
    .addTargetOptions()
    .addExamples({
      'Resume the latest workflow': 'tiphys resume @latest',
      'Approve one step': 'tiphys resume release-x7k2p --node-field-selector displayName=approve -p approved=yes',
    })
    .setLazyAction(async () => (await import('../workflows/actions.ts')).runResumeCommand);

  addFilterOptions(addBulkCommand(program, 'delete'))
    .description('delete workflows with their pods, or local runs with their directories')
    .option('--all', 'select all workflows')
    .option('--force', 'remove finalizers first, which may orphan artifacts')
    .addIgnoredOption('--query-chunk-size <count>')
    .addTargetOptions()
    .addExamples({
      'Delete one workflow': 'tiphys delete pipeline-x7k2p',
      'Delete old local runs': 'tiphys delete --local --older 7d',
    })
    .setLazyAction(async () => (await import('../workflows/actions.ts')).runDeleteCommand);
}

export function addWorkflowCommands(program: CliCommand): void {
  addSubmitCommand(program);
  addReadCommands(program);
  addActionCommands(program);
  program
    .command('completion')
    .description('print a shell completion script for commands, flags and workflow names')
    .addArgument(new Argument('<shell>', 'the target shell').choices(['bash', 'zsh', 'fish']))
    .addExamples({
      'In ~/.bashrc': 'source <(tiphys completion bash)',
      'In ~/.zshrc, after compinit': 'source <(tiphys completion zsh)',
      'In ~/.config/fish/config.fish': 'tiphys completion fish | source',
    })
    .setLazyAction(async () => (await import('../workflows/completion.ts')).printCompletionScript);
  program
    .command('__complete [words...]', { hidden: true })
    .action(async (words) => (await import('../workflows/completion.ts')).printCompletions(program, words));
}
