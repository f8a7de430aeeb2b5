import { Option } from 'commander';
import { type CliCommand, DATA_FORMATS, NAME_HELP } from './command.ts';
import { collectValue, parseLineCount, parsePort } from './parsers.ts';

const AT_HELP = 'an event index (12), an offset from the start (1m30s), or a timestamp (2030-01-02T03:04:05Z)';
const SOURCE_HELP = 'a workflow name, @latest, or a history file';

export function addDebugCommands(program: CliCommand): void {
  program
    .command('why')
    .description('explain what a workflow or node is waiting for, or why it was skipped, retried or failed')
    .argument('<name>', SOURCE_HELP)
    .argument('[node]', 'a step or task name, or a node name or ID')
    .option('--at <position>', `explain the state at ${AT_HELP}`)
    .option('--tail <lines>', 'the number of log lines to print for a failed step', parseLineCount, 10)
    .addOutputOption(DATA_FORMATS)
    .addTargetOptions()
    .addExamples({
      'Find the root cause of a failure, or what the workflow is waiting for': 'tiphys why @latest',
      'Explain why a step was skipped': 'tiphys why my-wf deploy',
    })
    .setLazyAction(async () => (await import('../debug/why.ts')).runWhyCommand);

  program
    .command('history')
    .description("write a workflow's history to stdout, including parameter values")
    .argument('<name>', NAME_HELP)
    .addTargetOptions()
    .addExamples({ 'Save a history to replay later': 'tiphys history my-wf > run.json' })
    .setLazyAction(async () => (await import('../debug/history.ts')).runHistoryCommand);

  const withOption = new Option('--with <file>', 'print the first decision that this manifest changes (repeatable)');
  program
    .command('replay')
    .description("replay a history offline and print the engine's decisions")
    .argument('<file>', 'the output of `tiphys history`, or - for stdin')
    .argument('[expression]', 'for --eval: an expression, or text with {{tags}}')
    .option('--at <position>', `print the state at ${AT_HELP}`)
    .addOption(new Option('--eval <node>', "evaluate the expression in this node's scope").conflicts('output'))
    .addOption(withOption.argParser(collectValue).conflicts(['at', 'eval']))
    .addOutputOption(DATA_FORMATS, 'print the Workflow, or the result of --with, in this format')
    .addExamples({
      'Print every decision': 'tiphys replay run.json',
      'Print the Workflow 90 seconds after its start': 'tiphys replay run.json --at 90s -o json',
      "Evaluate an expression in a task's scope": "tiphys replay run.json --eval deploy 'tasks.test.outputs.result'",
      'Preview the effect of a fix': 'tiphys replay run.json --with fixed.yaml',
    })
    .setLazyAction(async () => (await import('../debug/replay.ts')).runReplayCommand);

  program
    .command('diff')
    .description('compare the inputs, images, outputs and durations of two workflows')
    .argument('<a>', SOURCE_HELP)
    .argument('<b>', SOURCE_HELP)
    .addOutputOption(DATA_FORMATS, 'print all differences in this format')
    .addTargetOptions()
    .addExamples({ 'Compare a saved history with the latest workflow': 'tiphys diff good.json @latest' })
    .setLazyAction(async () => (await import('../debug/diff.ts')).runDiffCommand);

  program
    .command('ui')
    .description('serve a web UI for workflows or history files')
    .argument('[name-or-file...]', 'a workflow to link to, or history files to serve')
    .option('--port <number>', 'listen on this port of 127.0.0.1 (default: a free port)', parsePort)
    .addTargetOptions()
    .addExamples({
      'Browse the workflows of a namespace': 'tiphys ui -n argo',
      'Open the latest local run': 'tiphys ui --local @latest',
      'Browse a history file': 'tiphys ui history.json',
    })
    .setLazyAction(async () => (await import('../ui.ts')).runUiCommand);
}
