import { buildInstanceQuery } from '../api/instance.ts';
import { setDrainPhase } from '../migration/drain.ts';
import { migrateToArgo } from '../migration/migrate-to-argo.ts';
import { readConfig } from '../migration/read-config.ts';
import { listTemporalStepUsers } from '../migration/temporal-steps.ts';
import { connectToInstallation, type InstallationFlags } from './installation.ts';

const MAX_LISTED_BLOCKERS = 3;

/** `timeout` is in seconds. */
export async function runDrainCommand(flags: InstallationFlags & { undo?: boolean; timeout?: number }): Promise<void> {
  let lastLine = '';
  function printProgress(line: string): void {
    if (line !== lastLine) process.stdout.write(`${line}\n`);
    lastLine = line;
  }
  function onBlocked(blockers: string[]): void {
    const suffix = blockers.length > MAX_LISTED_BLOCKERS ? ` and ${blockers.length - MAX_LISTED_BLOCKERS} more` : '';
    printProgress(`Waiting for ${blockers.slice(0, MAX_LISTED_BLOCKERS).join(', ')}${suffix}`);
  }

  const { cluster, configMap, managedNamespace } = await connectToInstallation(flags);
  if (flags.undo) {
    await setDrainPhase(cluster, configMap, null);
    return printProgress('The drain is canceled: Tiphys can run workflows again.');
  }
  const { config } = await readConfig(cluster, configMap);
  const instanceQuery = buildInstanceQuery(config.instanceID, managedNamespace ?? config.namespace);
  const deadlineMs = Date.now() + (flags.timeout ?? Infinity) * 1000;
  for (const name of await listTemporalStepUsers(cluster, instanceQuery))
    printProgress(`Argo cannot run the Temporal steps (plugin.temporal) of ${name}`);
  await migrateToArgo({ cluster, configMap, instanceQuery, deadlineMs, onBlocked });
  printProgress("Drained. Scale Tiphys down, and start Argo's controller.");
}
