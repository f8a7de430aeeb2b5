// The engine's public interface. Code outside this directory imports only this file.
export { computeDigest } from './digest.ts';
export { createContext, processEvents, startEngine } from './engine.ts';
export * from './inspect.ts';
export * from './state/protocol.ts';
export type * from './state/state.ts';
export { buildSnapshot } from './status.ts';
