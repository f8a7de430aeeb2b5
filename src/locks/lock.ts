export interface Lock {
  kind: 'mutex' | 'semaphore';
  /** Argo's name for it, such as `team/Mutex/deploy` or `team/ConfigMap/limits/gpus`. */
  name: string;
  limitFrom?: { namespace: string; name: string; key: string };
}

export function formatLockKey({ kind, name }: Lock): string {
  return `${kind} ${name}`;
}

export function parseLockKey(key: string): Lock {
  const separatorIndex = key.indexOf(' ');
  return { kind: key.slice(0, separatorIndex) as Lock['kind'], name: key.slice(separatorIndex + 1) };
}
