// The commands that need no cluster.
import { enableCompileCache } from 'node:module';
import path from 'node:path';
import { type Command, Option } from 'commander';
import { getCacheDirectory } from '../../local/directories.ts';
import { addSizeOptions } from './budget.ts';
import { type CliCommand, DATA_FORMATS } from './command.ts';
import { collectValue, parseCount } from './parsers.ts';

/** The environment variable also enables the cache in Temporal's workflow thread. */
function setUpCompileCache(): void {
  process.env.NODE_COMPILE_CACHE ??= path.join(getCacheDirectory(), 'compile-cache');
  enableCompileCache();
}

function checkRunArguments(command: Command): void {
  const { only, from } = command.opts();
  if ((only === undefined) !== (from === undefined)) command.error('error: --only and --from require each other');
  if (command.args.length === 0 && from === undefined) command.error("error: missing required argument 'file'");
}

export function addLocalCommands(program: CliCommand): void {
  const lintCommand = program
    .command('lint')
    .description('validate workflows, templates and cron workflows, without a cluster')
    .argument('<path...>', 'files, directories, or - for stdin')
    .addOutputOption(['text', 'json'], 'the output format', 'text')
    .addExamples({
      'Validate every manifest in a directory': 'tiphys lint workflows/',
      'Validate generated manifests, with JSON output': 'python flow.py | tiphys lint -o json -',
    })
    .setLazyAction(async () => (await import('../lint.ts')).runLintCommand);
  addSizeOptions(lintCommand);

  program
    .command('run')
    .description('run a workflow on this machine, without a cluster')
    .argument('[file...]', 'one Workflow, and the templates, ConfigMaps and Secrets that it references')
    .addInputOptions()
    .option('--stub <step=file>', 'do not run this step, and read its outputs from a YAML or JSON file', collectValue)
    .addOption(new Option('--only <node>', 'run only this step, with its inputs from --from').conflicts('entrypoint'))
    .option('--from <history>', 'a history file; file arguments override its Workflow or templates')
    .addOutputOption(DATA_FORMATS, 'print only the final Workflow to stdout')
    .addRuntimeOption('auto')
    .option('--max-pods <count>', 'the maximum concurrent steps (default: 4 per core, at least 16)', parseCount)
    .option('--temporal-address <host:port>', 'the Temporal frontend on which Temporal steps run')
    .option('--temporal-namespace <name>', 'the default Temporal namespace of those steps')
    .addExamples({
      'Run a workflow': 'tiphys run pipeline.yaml',
      'Pass templates and a parameter': 'tiphys run pipeline.yaml templates/ -p branch=main',
      'Stub a slow step': 'tiphys run pipeline.yaml --stub train=model.json',
      'Run one fixed step with its recorded inputs': 'tiphys run fixed.yaml --only report --from run.json',
      'Read the result in a script': 'tiphys run pipeline.yaml -o json | jq -r .status.phase',
    })
    .hook('preAction', checkRunArguments)
    .hook('preAction', setUpCompileCache)
    .setLazyAction(async () => (await import('../run/run.ts')).runRunCommand);

  program
    .command('attach')
    .description('continue a local run whose process was killed, without repeating completed steps')
    .argument('[name]', 'a workflow name (default: the latest incomplete run)')
    .addOutputOption(DATA_FORMATS, 'print only the final Workflow to stdout')
    .addExamples({
      'Continue the latest incomplete run': 'tiphys attach',
      'Continue a run that `tiphys list --local` shows as Interrupted': 'tiphys attach pipeline-x7k2p',
    })
    .hook('preAction', setUpCompileCache)
    .setLazyAction(async () => (await import('../run/attach.ts')).runAttachCommand);
}
