import { lintFiles } from '../client/manifests/lint.ts';
import { formatDiagnostic } from '../spec/documents.ts';
import { type BudgetFlags, getBudget } from './commands/budget.ts';

function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export async function runLintCommand(paths: string[], flags: BudgetFlags & { output: 'text' | 'json' }): Promise<void> {
  const report = await lintFiles(paths, getBudget(flags));
  const { valid: isValid, files: fileCount, objects: objectCount, problems: diagnostics } = report;
  const errorCount = diagnostics.filter(({ severity }) => severity === 'error').length;
  const totals = `${formatCount(errorCount, 'error')}, ${formatCount(diagnostics.length - errorCount, 'warning')}`;
  const summary = `Checked ${formatCount(objectCount, 'object')} in ${formatCount(fileCount, 'file')}: ${totals}`;
  const lines = flags.output === 'json' ? [JSON.stringify(report)] : [...diagnostics.map(formatDiagnostic), summary];
  process.stdout.write(`${lines.join('\n')}\n`);
  process.exitCode = isValid ? 0 : 1;
}
