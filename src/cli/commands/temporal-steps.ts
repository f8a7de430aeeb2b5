// The controller's options for Temporal steps.
import { type Command, InvalidArgumentError } from 'commander';
import type { TemporalStepOptions } from '../../controller/temporal-steps/index.ts';
import type { Rule } from '../../controller/temporal-steps/policy.ts';
import { createIntegerParser } from './parsers.ts';

/** Below the ten minutes that the engine waits for a stopped step. */
const MAX_GRACE_SECONDS = 540;

export interface TemporalStepFlags {
  allowTaskQueue?: Rule[];
  allowNexusEndpoint?: Rule[];
  remoteCodec?: Rule[];
  calleeGraceSeconds?: number;
}

function collectRule(text: string, previous: Rule[] = []): Rule[] {
  const [, key, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!key || !value) throw new InvalidArgumentError('It must have a value on each side of an equals sign.');
  return [...previous, [key, value]];
}

function collectCodecRule(text: string, previous?: Rule[]): Rule[] {
  const rules = collectRule(text, previous);
  if (/^https?:$/.test(URL.parse(rules.at(-1)?.[1] ?? '')?.protocol ?? '')) return rules;
  throw new InvalidArgumentError('It must end in an http or https URL.');
}

export function addTemporalStepOptions(command: Command): void {
  const allowHelp = "allow a namespace's Temporal steps to use a";
  const codecHelp = 'the codec server for the payloads of a task queue or Nexus endpoint (a glob; repeatable)';
  const graceHelp = 'the time that a canceled Temporal step has to close, before it is terminated (default: 30)';
  const parseGraceSeconds = createIntegerParser(1, MAX_GRACE_SECONDS, `an integer from 1 to ${MAX_GRACE_SECONDS}`);
  command
    .option('--allow-task-queue <namespace=queue>', `${allowHelp} task queue (globs; repeatable)`, collectRule)
    .option(
      '--allow-nexus-endpoint <namespace=endpoint>',
      `${allowHelp} Nexus endpoint (globs; repeatable)`,
      collectRule,
    )
    .option('--remote-codec <queue=url>', codecHelp, collectCodecRule)
    .option('--callee-grace-seconds <seconds>', graceHelp, parseGraceSeconds);
}

export function getTemporalStepOptions(flags: TemporalStepFlags): TemporalStepOptions {
  return {
    allowedTaskQueues: flags.allowTaskQueue,
    allowedEndpoints: flags.allowNexusEndpoint,
    remoteCodecs: flags.remoteCodec,
    codecAuthorization: process.env.TEMPORAL_CODEC_AUTH?.trim(),
    graceSeconds: flags.calleeGraceSeconds,
  };
}
