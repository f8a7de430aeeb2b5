import { createProgram } from './program.ts';

/** The exit code that a shell reports for SIGPIPE. */
const CLOSED_PIPE_EXIT_CODE = 141;

/** A command that needs a graceful shutdown, such as `run`, overrides this by adding a second listener. */
function exitOnWriteError(stream: NodeJS.WriteStream): void {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (stream.listenerCount('error') > 1) return;
    if (error.code === 'EPIPE') process.exit(CLOSED_PIPE_EXIT_CODE);
    if (stream === process.stdout) process.stderr.write(`tiphys: cannot write the output: ${error.message}\n`);
    process.exit(1);
  });
}

export async function runCli(argv: string[]): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) exitOnWriteError(stream);
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    (await import('./terminal/output.ts')).reportError(error);
  }
}
