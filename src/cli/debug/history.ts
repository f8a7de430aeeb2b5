import { fetchHistory } from '../../client/history.ts';
import type { TargetOptions } from '../../client/target.ts';
import { resolveTarget } from '../target.ts';
import { isTerminal, printLines, printObject } from '../terminal/output.ts';

export async function runHistoryCommand(name: string, options: TargetOptions): Promise<void> {
  const history = await fetchHistory(await (await resolveTarget(options)).openWorkflow(name));
  await (isTerminal(process.stdout) ? printObject(history, 'json') : printLines([JSON.stringify(history)]));
}
