import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { matchesRequirement, parseRequirements } from '../../api/metadata/label-selector.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { listObjectFiles, readObjectFile } from '../../local/object-files.ts';
import { listRunDirectories, type RunDirectory } from '../../local/run-directory.ts';
import { LATEST, type ListedWorkflow, type LocalTarget, WorkflowNotFoundError, type WorkflowQuery } from '../target.ts';
import { LocalWorkflowHandle } from './handle.ts';

type StoredRun = { workflow: Workflow; handle: LocalWorkflowHandle };

export function readStoredRun(directory: RunDirectory): StoredRun {
  try {
    const [file = ''] = listObjectFiles(directory.objects, WORKFLOWS);
    const workflow = readObjectFile(file).object as Workflow;
    return { workflow, handle: new LocalWorkflowHandle(directory, file, workflow) };
  } catch (error) {
    throw new UserError(`cannot read the workflow in ${directory.root}: ${getErrorMessage(error)}`);
  }
}

/** Yields the newest first, and reads each lazily. */
function* iterateStoredRuns(namespace: string | undefined): Generator<StoredRun> {
  for (const directory of listRunDirectories()) {
    try {
      const storedRun = readStoredRun(directory);
      if (!namespace || storedRun.handle.key.namespace === namespace) yield storedRun;
    } catch {
      // A directory that is corrupt or being deleted must not hide the other runs.
    }
  }
}

/** Local runs are isolated from each other, so an undefined `namespace` selects all of them. */
export function openLocalTarget(namespace?: string): LocalTarget {
  const name = 'local runs';
  const description = namespace ? `${name}, namespace "${namespace}"` : name;

  async function listWorkflows({ allNamespaces, labelSelector = '' }: WorkflowQuery = {}): Promise<ListedWorkflow[]> {
    const requirements = parseRequirements(labelSelector);
    const entries: ListedWorkflow[] = [];
    for (const { workflow, handle } of iterateStoredRuns(allNamespaces ? undefined : namespace)) {
      const { labels = {} } = workflow.metadata;
      if (!requirements.every((requirement) => matchesRequirement(requirement, labels))) continue;
      const isInterrupted = !isTerminalPhase(workflow.status?.phase) && (await handle.isInterrupted());
      entries.push({ workflow, handle, isInterrupted });
    }
    return entries;
  }

  async function listNames(): Promise<string[]> {
    return [...new Set(Array.from(iterateStoredRuns(namespace), ({ handle }) => handle.key.name))];
  }

  async function openWorkflow(requestedName: string): Promise<LocalWorkflowHandle> {
    for (const { handle } of iterateStoredRuns(namespace)) {
      if ([LATEST, handle.key.name, handle.key.uid].includes(requestedName)) return handle;
    }
    throw new WorkflowNotFoundError(requestedName, `the ${description}`);
  }

  return { kind: 'local', name, description, listWorkflows, listNames, openWorkflow };
}
