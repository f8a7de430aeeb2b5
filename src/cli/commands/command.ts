import { Command, InvalidArgumentError, Option } from 'commander';
import { RUNTIME_CHOICES } from '../../local/runtimes/runtime.ts';
import { collectValue, parseSelector } from './parsers.ts';

export const NAME_HELP = 'a workflow name, or @latest';
export const NAMES_HELP = 'workflow names, or @latest';
export const DATA_FORMATS = ['json', 'yaml'];
export const WORKFLOW_FORMATS = ['name', ...DATA_FORMATS, 'wide'];

/** A Commander command with chainable methods for the options that several commands share. */
export class CliCommand extends Command {
  override createCommand(name?: string): CliCommand {
    return new CliCommand(name);
  }

  /** Imports the action when the command runs, to keep startup fast. It is passed the arguments, then the flags. */
  setLazyAction(importAction: () => Promise<(...args: never[]) => Promise<void>>): this {
    return this.action(async (...args) => Reflect.apply(await importAction(), undefined, args));
  }

  /** Appends `examples`, a map from purpose to command line, to the help. */
  addExamples(examples: Record<string, string>): this {
    const lines = Object.entries(examples).map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
    return this.addHelpText('after', `\nExamples:\n${lines.join('\n\n')}`);
  }

  addChoiceOption(flags: string, description: string, choices: string[], defaultValue?: string): this {
    return this.addOption(new Option(flags, description).choices(choices).default(defaultValue));
  }

  addOutputOption(formats: string[], description: string = 'the output format', defaultValue?: string): this {
    return this.addChoiceOption('-o, --output <format>', description, formats, defaultValue);
  }

  /** Adds a hidden option with no effect, for compatibility with `argo` scripts. */
  addIgnoredOption(flags: string): this {
    return this.addOption(new Option(flags).hideHelp());
  }

  /** `--status` accepts a comma-separated subset of `phases`, and can be repeated. */
  addStatusOption(description: string, phases: string[]): this {
    function parsePhase(text: string): string {
      const phase = phases.find((candidate) => candidate.toLowerCase() === text.trim().toLowerCase());
      if (!phase) throw new InvalidArgumentError(`The phases are ${phases.join(', ')}.`);
      return phase;
    }
    const option = new Option('--status <phases>', description).choices(phases);
    return this.addOption(
      option.argParser((text, previous: string[] = []) => [...previous, ...text.split(',').map(parsePhase)]),
    );
  }

  addInputOptions(): this {
    return this.option('-p, --parameter <name=value>', 'set a parameter', collectValue)
      .option('-f, --parameter-file <file>', 'set parameters from a YAML or JSON map')
      .option('--entrypoint <template>', 'override the entrypoint');
  }

  addRuntimeOption(defaultValue?: string): this {
    const option = new Option('--runtime <name>', 'the container runtime of a local run').choices(RUNTIME_CHOICES);
    return this.addOption(option.env('TIPHYS_RUNTIME').default(defaultValue));
  }

  addTemporalOptions(): this {
    const address = new Option('--temporal-address <host:port>', "the Temporal frontend, if not the profile's");
    const namespace = new Option(
      '--temporal-namespace <name>',
      "the Temporal namespace, if not the profile's or default",
    );
    return this.addOption(address.env('TEMPORAL_ADDRESS')).addOption(namespace.env('TEMPORAL_NAMESPACE'));
  }

  addSelectorOptions(): this {
    return this.option(
      '-l, --selector <labels>',
      'a label selector, such as team=data,tier!=test',
      parseSelector,
    ).option('--field-selector <fields>', 'a field selector on metadata.name or metadata.namespace', parseSelector);
  }

  addFollowOptions(): this {
    return this.option('-w, --wait', 'wait for completion, and exit 1 unless the workflow succeeded')
      .addOption(new Option('--watch', 'like --wait, and display the steps').conflicts(['wait', 'log']))
      .option('--log', 'like --wait, and stream the logs');
  }

  /** Adds the options of `TargetOptions`. Call it last, so that the help lists the other options first. */
  addTargetOptions(): this {
    return this.optionsGroup(
      'Target (a cluster if a kubeconfig exists, else local runs; or set TIPHYS_TARGET=local|cluster):',
    )
      .addOption(new Option('--local', 'use the local runs on this machine').conflicts(['kubeconfig', 'context']))
      .option('--kubeconfig <file>', 'the kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)')
      .option('--context <name>', 'the kubeconfig context (default: the current context)')
      .option('-n, --namespace <name>', "the namespace (default: $ARGO_NAMESPACE or the context's; locally, all)")
      .addOption(new Option('--instanceid <id>', "the controller's instance ID").env('ARGO_INSTANCEID'))
      .optionsGroup('Options:');
  }
}
