// Shell completion. Each script passes the typed words to `tiphys __complete`, and falls back to file names.
import type { Command, Option } from 'commander';
import { LATEST, type TargetOptions } from '../../client/target.ts';

/** Completion must not block on an unresponsive cluster. */
const LOOKUP_TIMEOUT_MS = 2000;

const COMPLETION_SCRIPTS = {
  bash: `_tiphys() {
  local line=\${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  COMPREPLY=($(tiphys __complete -- "\${words[@]:1}" 2>/dev/null))
}
complete -o default -F _tiphys tiphys`,
  zsh: `#compdef tiphys
_tiphys() {
  local -a matches
  matches=(\${(f)"$(tiphys __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#matches )); then compadd -a matches; else _files; fi
}
if [[ $funcstack[1] == _tiphys ]]; then _tiphys "$@"; else compdef _tiphys tiphys; fi`,
  fish: `function __tiphys_complete
  set -l current (commandline -ct)
  set -l matches (tiphys __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q matches[1]
    printf '%s\\n' $matches
  else
    __fish_complete_path "$current"
  end
end
complete -c tiphys -f -a '(__tiphys_complete)'`,
};

interface ParsedWords {
  values: Record<string, string | boolean>;
  operandCount: number;
  /** The option whose value comes next. */
  pendingOption?: Option;
}

/** Commander's parser would exit the process on an incomplete command line. */
function parseWords(command: Command, words: string[]): ParsedWords {
  const result: ParsedWords = { values: {}, operandCount: 0 };
  for (const word of words) {
    const [, flag = word, value] = /^(--[^=]+)=(.*)$/.exec(word) ?? [];
    const option = result.pendingOption ?? command.options.find(({ short, long }) => flag === short || flag === long);
    if (option) result.values[option.attributeName()] = result.pendingOption ? word : (value ?? true);
    else if (!word.startsWith('-')) result.operandCount++;
    result.pendingOption = !result.pendingOption && option?.required && value === undefined ? option : undefined;
  }
  return result;
}

async function listWorkflowNames(command: Command, options: TargetOptions): Promise<string[]> {
  setTimeout(() => process.exit(), LOOKUP_TIMEOUT_MS).unref();
  const { openTarget } = await import('../../client/open-target.ts');
  const instanceid = process.env.ARGO_INSTANCEID;
  const isLocalOnly = !command.options.some(({ long }) => long === '--local');
  return [...(await (await openTarget({ local: isLocalOnly, instanceid, ...options })).listNames()), LATEST];
}

async function listCandidates(program: Command, [name, ...words]: string[], currentWord: string): Promise<string[]> {
  const help = program.createHelp();
  if (name === undefined || name === 'help') return help.visibleCommands(program).map((command) => command.name());
  const command = program.commands.find((command) => command.name() === name);
  if (!command) return [];
  const { values, operandCount, pendingOption } = parseWords(command, words);
  if (pendingOption) return pendingOption.argChoices ?? [];
  if (currentWord.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  const lastArgument = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operandCount] ?? (lastArgument?.variadic ? lastArgument : undefined);
  const acceptsWorkflow = argument?.description.includes(LATEST) || argument?.name().startsWith('name');
  return argument?.argChoices ?? (acceptsWorkflow ? listWorkflowNames(command, values) : []);
}

/** The last of `words` is being typed. Candidates that contain shell metacharacters are omitted. */
export async function printCompletions(program: Command, words: string[]): Promise<void> {
  const currentWord = words.at(-1) ?? '';
  const candidates = await listCandidates(program, words.slice(0, -1), currentWord);
  const matches = candidates.filter((word) => word.startsWith(currentWord) && /^[\w@.=-]+$/.test(word));
  process.stdout.write(matches.map((word) => `${word}\n`).join(''));
}

export async function printCompletionScript(shell: keyof typeof COMPLETION_SCRIPTS): Promise<void> {
  process.stdout.write(`${COMPLETION_SCRIPTS[shell]}\n`);
}
