// Generates the reference pages of the manual from the code.
import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { createProgram } from '../src/cli/program.ts';
import { generateSettingsTable } from './reference-settings.ts';

export const DOCS_URL = new URL('../docs/reference/', import.meta.url);
const HELP_WIDTH = 110;
const START_MARKER = '<!-- Made by `npm run reference`: do not edit. -->';
const END_MARKER = '<!-- End of what is made. -->';

/** Returns the full output of `--help`, including the examples. */
function captureHelp(command: Command): string {
  let help = '';
  command.configureOutput({
    writeOut(text: string): void {
      help += text;
    },
    getOutHelpWidth: (): number => HELP_WIDTH,
    getOutHasColors: (): boolean => false,
  });
  command.outputHelp();
  return help.trimEnd();
}

function generateCommandsPage(): string {
  const program = createProgram();
  const commands = program.createHelp().visibleCommands(program);
  const documentedCommands = commands.filter((command) => command.name() !== 'help');
  const rows = documentedCommands.map((command) => {
    const summary = command.summary() || command.description().split('\n')[0];
    return `| [\`${command.name()}\`](#tiphys-${command.name()}) | ${summary} |`;
  });
  const sections = documentedCommands.map(
    (command) => `## tiphys ${command.name()}\n\n\`\`\`text\n${captureHelp(command)}\n\`\`\``,
  );
  const contents = ['| Command | What it does |', '|---|---|', ...rows].join('\n');
  return `${['# Command reference', START_MARKER, contents, ...sections].join('\n\n')}\n`;
}

function generateSettingsPage(): string {
  const page = readFileSync(new URL('configuration.md', DOCS_URL), 'utf8');
  const [before, after] = [page.slice(0, page.indexOf(START_MARKER)), page.slice(page.indexOf(END_MARKER))];
  return `${before}${START_MARKER}\n\n${generateSettingsTable()}\n\n${after}`;
}

/** Returns the contents by path relative to docs/reference/. */
export function generateReferencePages(): Record<string, string> {
  return { 'cli.md': generateCommandsPage(), 'configuration.md': generateSettingsPage() };
}
