// Builds a container's environment and command line by Kubernetes' rules.
import type { Cluster } from '../../api/cluster.ts';
import type { Container, EnvVar, Pod } from '../../api/index.ts';
import type { Image } from '../runtimes/runtime.ts';
import { getPodField, getResourceField, getSourceValue, readSource } from './pod-sources.ts';

type Environment = Map<string, string>;

/** Replaces `$(NAME)` with the variable's value if it is defined, and `$$` with `$`. */
export function expandVariables(text: string, environment: Environment): string {
  return text.replace(/\$(?:\$|\(([^)]*)(\)?))/g, (match: string, name?: string, terminator?: string): string => {
    if (name === undefined) return '$';
    // If there is no closing parenthesis, the remaining text contains no reference either.
    return terminator ? (environment.get(name) ?? match) : match.replaceAll('$$', () => '$');
  });
}

async function resolveValueFrom(
  cluster: Cluster,
  pod: Pod,
  container: Container,
  { fieldRef, resourceFieldRef, secretKeyRef, configMapKeyRef }: NonNullable<EnvVar['valueFrom']>,
): Promise<string | undefined> {
  if (fieldRef) return getPodField(pod, fieldRef.fieldPath);
  if (resourceFieldRef) return getResourceField(container, resourceFieldRef);
  const reference = secretKeyRef ?? configMapKeyRef;
  if (!reference) throw new Error('this kind of valueFrom is not supported in a local run');
  const kind = secretKeyRef ? 'secret' : 'configMap';
  return getSourceValue(await readSource(cluster, pod, kind, reference), kind, reference)?.toString();
}

export async function buildEnvironment(cluster: Cluster, pod: Pod, container: Container): Promise<Environment> {
  const environment: Environment = new Map();
  for (const { prefix = '', secretRef, configMapRef = {} } of container.envFrom ?? []) {
    const data = await readSource(cluster, pod, secretRef ? 'secret' : 'configMap', secretRef ?? configMapRef);
    for (const [key, value] of data) environment.set(prefix + key, value.toString());
  }
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    if (!/^[ -<>-~]+$/.test(name)) throw new Error(`"${name}" is not a valid name for a variable`);
    const text = valueFrom
      ? await resolveValueFrom(cluster, pod, container, valueFrom)
      : expandVariables(`${value}`, environment);
    if (text !== undefined) environment.set(name, text);
  }
  return environment;
}

export function buildCommandLine(container: Container, image: Image, environment: Environment): string[] {
  const [command = [], args = []] = [container.command, container.args].map((words) =>
    words?.map((word) => expandVariables(`${word}`, environment)),
  );
  const argv = command.length > 0 ? [...command, ...args] : [...image.entrypoint, ...(args.length ? args : image.cmd)];
  if (argv.length > 0) return argv;
  const cause = image.id ? 'has no entrypoint' : 'is not used by this runtime, so its entrypoint is unknown';
  throw new Error(`container "${container.name}" has no command, and its image "${container.image}" ${cause}`);
}
