import type { RunOverrides } from '../../client/local/create-run.ts';
import { type InputFlags, readRunInput } from '../../client/manifests/run-input.ts';
import { type ExecutionOptions, type LocalRunResult, startLocalRun } from '../../standalone/execution.ts';
import { Display } from '../terminal/display.ts';
import { type OutputFlags, printObject } from '../terminal/output.ts';
import { listenForInterrupts } from './interrupts.ts';

const INTERRUPTED_EXIT_CODE = 130;

type RunExecutor = (options: ExecutionOptions) => Promise<LocalRunResult>;

/** Displays a local run, stops it on Ctrl-C, and sets the exit code unless it succeeded. */
export async function runInTerminal(
  { output }: OutputFlags,
  notices: string[],
  executeRun: RunExecutor,
): Promise<void> {
  const display = new Display(output ? process.stderr : process.stdout);
  for (const notice of notices) display.onNotice(notice);
  const { stopSignal, killSignal } = listenForInterrupts();
  stopSignal.addEventListener('abort', () => {
    display.onNotice('Stopping: exit handlers still run. Press Ctrl-C again to kill them.');
  });
  try {
    const { workflow, directory } = await executeRun({ observer: display, stopSignal, killSignal });
    display.printSummary(workflow, `Logs and artifacts are in ${directory.root}`);
    if (output) await printObject(workflow, output);
    if (workflow.status?.phase !== 'Succeeded') process.exitCode = stopSignal.aborted ? INTERRUPTED_EXIT_CODE : 1;
  } catch (error) {
    display.close();
    if (!stopSignal.aborted || ![stopSignal.reason, killSignal.reason].includes(error)) throw error;
    process.exitCode = INTERRUPTED_EXIT_CODE;
  }
}

export async function runRunCommand(files: string[], flags: InputFlags & RunOverrides & OutputFlags): Promise<void> {
  const input = await readRunInput(files, flags);
  return runInTerminal(flags, input.warnings, (options) => startLocalRun(input, { ...flags, ...options }));
}
