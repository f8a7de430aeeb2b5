// Runs the kubectl binary, because it defines the semantics of `flags`, `apply` and JSONPath.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { getErrorCode } from '../../api/errors.ts';
import { StoreError } from '../../artifacts/errors.ts';
import { retryOperation } from '../../artifacts/retry.ts';

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const RETRYABLE_MESSAGE =
  /connection (refused|reset)|was refused|unable to connect|i\/o timeout|handshake timeout|unexpected EOF|etcdserver|exceeded quota|the object has been modified|\((ServiceUnavailable|ServerTimeout|Timeout|TooManyRequests)\)/i;

async function execKubectl(kubectlArguments: string[]): Promise<string> {
  try {
    const execution = promisify(execFile)('kubectl', kubectlArguments, { maxBuffer: MAX_OUTPUT_BYTES });
    execution.child.stdin?.end();
    const { stdout, stderr } = await execution;
    process.stderr.write(stderr);
    return stdout;
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT') throw new Error('resource templates require kubectl, which is not on PATH');
    const { stderr, message } = error as Error & { stderr: string };
    throw new StoreError(stderr.trim() || message, RETRYABLE_MESSAGE.test(stderr));
  }
}

/** Returns the command's stdout. `retryDelaysMs` overrides the default delays between retries of transient errors. */
export function runKubectl(kubectlArguments: string[], retryDelaysMs?: readonly number[]): Promise<string> {
  return retryOperation({ retryDelaysMs }, () => execKubectl(kubectlArguments));
}
