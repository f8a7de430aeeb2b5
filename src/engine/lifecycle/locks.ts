// Mutexes and semaphores. The engine requests all locks of a node atomically, and releases them when it completes.

import type { Synchronization, WorkflowStatus } from '../../api/index.ts';
import type { HeldLocks } from '../../api/metadata/held-locks.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { formatLockKey, type Lock, parseLockKey } from '../../locks/lock.ts';
import { encodeSynchronization } from '../../locks/status.ts';
import { findNodeById, getNode, getOwner, isCompleted, scheduleNode, updateNodeStatus } from '../nodes/nodes.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Command } from '../state/protocol.ts';
import type { EngineState, Node, TransitionContext } from '../state/state.ts';
import { renderDeep, type Scope } from '../variables/text.ts';

/** Returns true once `node` holds its locks. Until then it waits, and its message names the locks. */
export function acquireLocks(context: TransitionContext, node: Node, spec: Synchronization, scope: Scope): boolean {
  const { state } = context;
  if (!node.locks) {
    const locks = listRequestedLocks(renderDeep(spec, scope), state.workflow.namespace);
    if (locks.length === 0 && !(node.role === 'run' && state.policy.queued)) return true;
    rejectSelfDeadlock(state, node, locks);
    requestLocks(context, node, locks);
  }
  if (!node.locks?.held) node.awaits = 'lock';
  return node.locks?.held === true;
}

function requestLocks(context: TransitionContext, node: Node, locks: Lock[]): void {
  const { state } = context;
  // A node that the restored status lists as the holder must remain listed, so it does not wait.
  const heldKeys = state.inheritedLocks?.[node.status.id];
  const isHeld = heldKeys?.length === locks.length && locks.every((lock) => heldKeys.includes(formatLockKey(lock)));
  node.locks = { wanted: locks, held: isHeld };
  context.commands.push(buildLockCommand(state, node, node.locks));
  context.changedParts.add('locks');
  if (isHeld) {
    state.lockHolders[node.status.name] = true;
    return;
  }
  updateWaiterCounts(state, locks, 1);
  const [firstLock] = locks;
  const message = firstLock
    ? `Waiting for ${locks.map(({ name }) => name).join(' and ')} lock.`
    : 'Workflow processing has been postponed because too many workflows are already running';
  updateNodeStatus(context, node, { message, synchronizationStatus: firstLock && { waiting: firstLock.name } });
}

/** Returns the locks under which the pod of `node` runs, if any. */
export function getHeldLocks(state: EngineState, node: Node): HeldLocks | undefined {
  const holders = [node, ...getEnclosingHolders(state, node)];
  const entries = holders.flatMap(({ status, locks }) =>
    locks?.held && locks.wanted.length > 0 ? [[status.id, locks.wanted.map(formatLockKey).sort()]] : [],
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function buildLockCommand(state: EngineState, node: Node, lockState: NonNullable<Node['locks']>): Command {
  const { wanted: locks, held: isHeld } = lockState;
  const rank = {
    priority: state.library.spec.priority ?? 0,
    createdAtMs: Date.parse(state.workflow.creationTimestamp) || 0,
    overtakes: isInsideHolder(state, node),
  };
  const holderIds = isHeld ? [] : getEnclosingHolders(state, node).map(({ status }) => status.id);
  const enclosingHolders = holderIds.length > 0 ? holderIds : undefined;
  return { kind: 'acquireLocks', node: node.status.id, locks, rank, held: isHeld, enclosingHolders };
}

/** Returns the ancestors of `node` that hold locks and cannot complete before it does, innermost first. */
function getEnclosingHolders(state: EngineState, node: Node): Node[] {
  const holders: Node[] = [];
  for (let descendant = node; descendant.role !== 'run'; descendant = getOwner(state, descendant)) {
    const owner = getOwner(state, descendant);
    // A hook's owner does not wait for it.
    if (owner.role !== 'run' && (descendant.role === 'hook' || descendant.role === 'exit')) continue;
    if (owner.locks?.wanted.length) holders.push(owner);
  }
  return holders;
}

function isInsideHolder(state: EngineState, node: Node): boolean {
  if (node.role === 'run') return false;
  const owner = getOwner(state, node);
  return Boolean(owner.locks?.wanted.length) || isInsideHolder(state, owner);
}

export function handleLocksGranted(context: TransitionContext, node: Node): void {
  if (!node.locks || node.locks.held) return;
  node.locks.held = true;
  updateWaiterCounts(context.state, node.locks.wanted, -1);
  context.state.lockHolders[node.status.name] = true;
  context.changedParts.add('locks');
  updateNodeStatus(context, node, { message: undefined, synchronizationStatus: undefined });
  scheduleNode(context, node);
}

export function releaseLocks(context: TransitionContext, node: Node): void {
  if (context.state.inheritedLocks?.[node.status.id]) context.changedParts.add('locks');
  if (!node.locks) return;
  if (!node.locks.held) updateWaiterCounts(context.state, node.locks.wanted, -1);
  node.locks = undefined;
  delete context.state.lockHolders[node.status.name];
  context.commands.push({ kind: 'releaseLocks', node: node.status.id });
  context.changedParts.add('locks');
  updateNodeStatus(context, node, { synchronizationStatus: undefined });
}

function updateWaiterCounts({ lockWaiters }: EngineState, locks: Lock[], delta: 1 | -1): void {
  for (const { kind, name } of locks) {
    lockWaiters[kind][name] = (lockWaiters[kind][name] ?? 0) + delta;
    if (lockWaiters[kind][name] === 0) delete lockWaiters[kind][name];
  }
}

function listRequestedLocks({ mutexes = [], semaphores = [] }: Synchronization, defaultNamespace: string): Lock[] {
  const mutexLocks = mutexes.map(({ name, namespace, database }): Lock => {
    return { kind: 'mutex', name: `${namespace || defaultNamespace}/${database ? 'Database' : 'Mutex'}/${name}` };
  });
  const semaphoreLocks = semaphores.map(({ configMapKeyRef, namespace: lockNamespace, database }): Lock => {
    const namespace = lockNamespace || defaultNamespace;
    if (!configMapKeyRef) return { kind: 'semaphore', name: `${namespace}/Database/${database?.key}` };
    const { name = '', key } = configMapKeyRef;
    return { kind: 'semaphore', name: `${namespace}/ConfigMap/${name}/${key}`, limitFrom: { namespace, name, key } };
  });
  return [...new Map([...mutexLocks, ...semaphoreLocks].map((lock) => [formatLockKey(lock), lock])).values()];
}

function rejectSelfDeadlock(state: EngineState, node: Node, locks: Lock[]): void {
  const mutexes = new Set(locks.flatMap(({ kind, name }) => (kind === 'mutex' ? name : [])));
  for (const owner of getEnclosingHolders(state, node)) {
    const mutex = owner.locks?.wanted.find(({ kind, name }) => kind === 'mutex' && mutexes.has(name));
    const holder = owner.role === 'run' ? 'the workflow' : owner.status.displayName;
    if (mutex)
      throw new WorkflowError(`${mutex.name} can never be acquired: ${holder} holds it until this step completes`);
  }
}

/** Includes the restored holders that the scheduler has not reached yet. */
function* listHolders(state: EngineState): Generator<[Node, Lock[]]> {
  for (const name of Object.keys(state.lockHolders)) {
    const node = getNode(state, name);
    yield [node, node.locks?.wanted ?? []];
  }
  for (const [id, lockKeys] of Object.entries(state.inheritedLocks ?? {})) {
    const node = findNodeById(state, id);
    if (node && !node.locks && !isCompleted(node)) yield [node, lockKeys.map(parseLockKey)];
  }
}

export function buildLockStatus(state: EngineState): WorkflowStatus['synchronization'] | null {
  const holders = [...listHolders(state)].flatMap(([{ status }, locks]) =>
    locks.map((lock) => ({ lock, node: status.id })),
  );
  const awaitedLocks = (['mutex', 'semaphore'] as const).flatMap((kind) =>
    Object.keys(state.lockWaiters[kind]).map((name) => ({ kind, name })),
  );
  // A workflow that holds or awaits only a controller parallelism slot has empty lists.
  const hasLocks = holders.length + awaitedLocks.length > 0 || getNode(state, WORKFLOW_NODE).locks;
  return hasLocks ? encodeSynchronization(state.workflow, { holders, awaited: awaitedLocks }) : null;
}
