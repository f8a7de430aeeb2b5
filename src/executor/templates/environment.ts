import type { Outputs, SecretKeySelector } from '../../api/index.ts';
import type { ArtifactEnvironment } from '../../artifacts/index.ts';

export interface TemplateEnvironment {
  workflow: { namespace: string; name: string; uid: string };
  artifacts: ArtifactEnvironment;
  /** Uses the pod's service account. */
  readSecret(selector: SecretKeySelector): Promise<string>;
  /** The plugins, in the order in which they are called. */
  plugins: { port: number; tokenFile: string }[];
  log(line: string): void;
}

export interface TemplateResult {
  phase: 'Succeeded' | 'Failed' | 'Error';
  message?: string;
  outputs?: Outputs;
}
