import { type PreflightIssue, runPreflight } from '../migration/preflight.ts';
import { connectToInstallation, type InstallationFlags } from './installation.ts';
import { sanitizeText } from './terminal/text.ts';

function formatIssue({ verdict, kind, namespace, name, message }: PreflightIssue): string {
  return sanitizeText(`${verdict}: ${kind} ${namespace ? `${namespace}/` : ''}${name}: ${message}`);
}

export async function runPreflightCommand(flags: InstallationFlags & { output: 'text' | 'json' }): Promise<void> {
  const { cluster, configMap, managedNamespace } = await connectToInstallation(flags);
  const { checked: countsByKind, remarks: issues } = await runPreflight(cluster, configMap, managedNamespace);
  const { refused: rejections = [], differs: differences = [] } = Object.groupBy(issues, ({ verdict }) => verdict);
  const counts = ['the configuration', ...Object.entries(countsByKind).map(([kind, count]) => `${kind}s (${count})`)];
  const summary = `Checked ${counts.join(', ')}: ${rejections.length} rejected, ${differences.length} different`;
  const text = [...[...rejections, ...differences].map(formatIssue), summary].join('\n');
  const report = { ready: rejections.length === 0, checked: countsByKind, remarks: issues };
  process.stdout.write(`${flags.output === 'json' ? JSON.stringify(report) : text}\n`);
  process.exitCode = report.ready ? 0 : 1;
}
