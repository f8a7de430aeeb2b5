// The input and output of a trial, which runs as a subprocess in the cluster's network namespace.

export const EXECUTOR_IMAGE = 'tiphys/executor';

export interface Peer {
  name: string;
  command: string;
}

export interface TrialConfig {
  scenario: string;
  size: number;
  replicas: number;
  timeoutSeconds: number;
  nodeFlags?: string;
  /** Absent for Tiphys. */
  peer?: Peer;
}

export interface TrialReport {
  seconds?: number;
  /** Set if the measurements are invalid. */
  error?: string;
  [metric: string]: unknown;
}
