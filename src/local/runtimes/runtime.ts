// The interface between the local kubelet and a container runtime. It has no way to request a privilege.

/** In order of preference. */
export const RUNTIME_NAMES = ['docker', 'podman', 'bubblewrap'] as const;
export const RUNTIME_CHOICES = ['auto', ...RUNTIME_NAMES] as const;

export interface Mount {
  /** A path on the host with no symbolic link in it. */
  source: string;
  target: string;
  readOnly: boolean;
}

export interface Image {
  /** The runtime's image ID. If it is undefined, the container uses the host's programs. */
  id?: string;
  entrypoint: string[];
  cmd: string[];
  /** Its `USER`, which is empty for root. */
  user: string;
}

export interface ContainerSpec {
  name: string;
  image: Image;
  /** The complete command line, including the image's entrypoint. */
  argv: string[];
  environment: Map<string, string>;
  workingDir?: string;
  mounts: Mount[];
  uid?: number;
  gid?: number;
  readOnlyRoot: boolean;
  onOutput(stream: 'stdout' | 'stderr', bytes: Buffer): void;
}

export type ContainerExit = { exitCode: number } | { startError: string };

export interface RunningContainer {
  /** Never rejects, and resolves after the last output. */
  exited: Promise<ContainerExit>;
  sendSignal(name: 'SIGTERM' | 'SIGKILL'): void;
  /** Runs a command with the container's file system and network. Returns true if it exits with 0. */
  exec(argv: string[], signal: AbortSignal): Promise<boolean>;
}

/** The namespaces that the containers of one pod share. */
export interface Sandbox {
  /** The address at which other pods can reach this pod. */
  ip: string;
  start(spec: ContainerSpec): Promise<RunningContainer>;
  close(): Promise<void>;
}

export interface SandboxSpec {
  hostname: string;
  /** The pod's directory, which the kubelet removes when the pod completes. */
  directory: string;
  sharesProcesses: boolean;
}

export interface Runtime {
  /** Completes "Steps run …". */
  description: string;
  usesImages: boolean;
  /** Pulls the image if necessary. */
  getImage(name: string): Promise<Image>;
  openSandbox(spec: SandboxSpec): Promise<Sandbox>;
  /** Succeeds regardless of the owners and modes of the files in `directory`. */
  removeDirectory(directory: string): Promise<void>;
  close(): Promise<void>;
}

export const HOST_IMAGE: Image = { entrypoint: [], cmd: [], user: '' };
