/** Text, or JSON for a loop's item and its fields. `null` is an output that its node never produced. */
export type VariableValue = string | number | boolean | null | VariableValue[] | { [key: string]: VariableValue };

/** Argo's variables by their full dotted names, such as `steps.build.outputs.result`. Both calls are lazy. */
export interface Variables {
  get(name: string): VariableValue | undefined;
  /** Lists the full names that start with `prefix`, which ends in a dot. Stop early: there can be very many. */
  listNames(prefix: string): Iterable<string>;
}

/** The inputs of an evaluation. The caller supplies the time and the entropy, so that a replay is deterministic. */
export interface EvaluationContext {
  variables: Variables;
  nowMs: number;
  /** The next bytes of a cryptographically secure stream. */
  getRandomBytes(length: number): Uint8Array;
}
