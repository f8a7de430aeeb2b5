// Selects the container runtime. Steps never run unisolated on the host.
import which from 'which';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import { runProgram } from '../processes.ts';
import { createAptInstaller, createCondaInstaller, findProgram, type NoticeHandler } from '../programs.ts';
import { openBubblewrap } from './bubblewrap.ts';
import { type EngineName, openEngine } from './engine.ts';
import { createImageProvider } from './engine-images.ts';
import { type RUNTIME_CHOICES, RUNTIME_NAMES, type Runtime } from './runtime.ts';

export type RuntimeChoice = (typeof RUNTIME_CHOICES)[number];

export interface RuntimeRequest {
  choice: RuntimeChoice;
  /** The workflow's images that are known before it starts. */
  images: string[];
  scratchDirectory: string;
  onNotice: NoticeHandler;
  /** Cancels image pulls. */
  signal: AbortSignal;
}

const ENGINE_TIMEOUT_MS = 10_000;
/** The registry rejected the image, which is a workflow error. Falling back to the host's programs would hide it. */
const INVALID_IMAGE_MESSAGE =
  /(manifest|name) unknown|(pull access|resource is) denied|unauthorized|invalid reference|be lowercase/i;

function throwWithContext(context: string, error: unknown): never {
  throw new Error(`${context}: ${getErrorMessage(error).replace(/^Error: /, '')}`);
}

async function tryEngine(engine: EngineName, request: RuntimeRequest): Promise<Runtime> {
  if (!(await which(engine, { nothrow: true }))) throw new Error(`${engine} is not installed`);
  try {
    await runProgram(engine, ['ps', '--quiet', '--last=1'], { timeout: ENGINE_TIMEOUT_MS });
  } catch (error) {
    throw new Error(`${engine} does not respond${request.choice === engine ? `: ${getErrorMessage(error)}` : ''}`);
  }
  const getImage = createImageProvider(engine, request.onNotice, request.signal);
  async function pullImage(name: string): Promise<void> {
    await getImage(name).catch((error: Error) => {
      if (!INVALID_IMAGE_MESSAGE.test(error.message)) throwWithContext(`${engine} cannot pull ${name}`, error);
    });
  }
  if (request.choice === 'auto') await Promise.all(request.images.map(pullImage));
  return openEngine(engine, getImage, request.scratchDirectory).catch((error: unknown) =>
    throwWithContext(`${engine} cannot run a container`, error),
  );
}

async function tryBubblewrap({ onNotice, scratchDirectory }: RuntimeRequest): Promise<Runtime> {
  const installers = [createCondaInstaller('bubblewrap', 'bwrap'), createAptInstaller('bubblewrap', 'bwrap')];
  return openBubblewrap(await findProgram('bwrap', installers, onNotice), scratchDirectory);
}

/** Returns the first usable runtime of Docker, Podman and bubblewrap, and the reason why each earlier one failed. */
export async function chooseRuntime(request: RuntimeRequest): Promise<{ runtime: Runtime; skipReasons: string[] }> {
  if (process.platform !== 'linux') throw new UserError('local runs require Linux: use WSL 2 or a virtual machine');
  const candidates = request.choice === 'auto' ? RUNTIME_NAMES : [request.choice];
  const skipReasons: string[] = [];
  for (const candidate of candidates) {
    request.signal.throwIfAborted();
    try {
      const runtime = await (candidate === 'bubblewrap' ? tryBubblewrap(request) : tryEngine(candidate, request));
      return { runtime, skipReasons };
    } catch (error) {
      skipReasons.push(getErrorMessage(error));
    }
  }
  const reasons = skipReasons.map((reason) => `\n  ${reason}`).join('');
  const advice = 'Install Docker, Podman or bubblewrap, for example with `sudo apt install podman`.';
  throw new UserError(`no container runtime is available, and steps never run without one:${reasons}\n${advice}`);
}
