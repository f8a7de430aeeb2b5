import { runProgram } from '../processes.ts';
import type { NoticeHandler } from '../programs.ts';
import type { Image, Runtime } from './runtime.ts';

/** Applies Kubernetes' defaults. Podman would prompt for a registry, or treat `oci:/path` as a host directory. */
function qualifyImageName(name: string): string {
  const [firstSegment = '', ...otherSegments] = name.split('/');
  if (otherSegments.length === 0) return `docker.io/library/${name}`;
  return /^(localhost(:\d+)?|[\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+)$/.test(firstSegment) ? name : `docker.io/${name}`;
}

export async function inspectImage(engine: string, name: string): Promise<Image> {
  const [{ Id, Config }] = JSON.parse(await runProgram(engine, ['image', 'inspect', '--', name]));
  return { id: Id, entrypoint: Config?.Entrypoint ?? [], cmd: Config?.Cmd ?? [], user: Config?.User ?? '' };
}

/** The returned function pulls each image at most once, and only if the engine does not have it. */
export function createImageProvider(engine: string, onNotice: NoticeHandler, signal: AbortSignal): Runtime['getImage'] {
  const images = new Map<string, Promise<Image>>();
  async function pullImage(name: string): Promise<Image> {
    onNotice(`Pulling ${name}`);
    await runProgram(engine, ['pull', '--quiet', '--', qualifyImageName(name)], { signal });
    return inspectImage(engine, qualifyImageName(name));
  }
  return (name: string): Promise<Image> =>
    images.getOrInsertComputed(name, () => inspectImage(engine, name).catch(() => pullImage(name)));
}
