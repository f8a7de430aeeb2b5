import type { KubeObject } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import type { RunOverrides } from '../../client/local/create-run.ts';
import { readRunInput } from '../../client/manifests/run-input.ts';
import {
  applySubmitOptions,
  buildFromSource,
  readWorkflowFiles,
  type SubmitOptions,
} from '../../client/manifests/submission.ts';
import type { ClusterTarget, TargetOptions, WorkflowHandle } from '../../client/target.ts';
import { resolveTarget } from '../target.ts';
import { printNotice } from '../terminal/output.ts';
import { createWorkflowPrinter } from './get.ts';
import { type FollowFlags, followWorkflows } from './watch.ts';

export interface SubmitFlags extends TargetOptions, SubmitOptions, RunOverrides, FollowFlags {
  from?: string;
  dryRun?: boolean;
  serverDryRun?: boolean;
}

/** `handle` is undefined for a dry run. */
type Submissions = AsyncGenerator<{ workflow: Workflow; handle?: WorkflowHandle }>;

async function loadWorkflows(target: ClusterTarget, files: string[], flags: SubmitFlags): Promise<Workflow[]> {
  if (flags.from !== undefined) return [await buildFromSource(target, flags.from, flags)];
  const { workflows, otherKinds } = await readWorkflowFiles(target, files, flags);
  if (otherKinds.length > 0) printNotice(`Only Workflows are submitted. Use kubectl for: ${otherKinds.join(', ')}.`);
  if (workflows.length > 1 && (flags.watch || flags.name !== undefined)) {
    throw new UserError(`--watch and --name require exactly one workflow, but found ${workflows.length}`);
  }
  return workflows;
}

/** Validates all workflows before it creates any. */
async function* submitToCluster(target: ClusterTarget, files: string[], flags: SubmitFlags): Submissions {
  for (const workflow of await loadWorkflows(target, files, flags)) {
    const { namespace } = workflow.metadata;
    if (namespace !== target.namespace) printNotice(`The manifest specifies the namespace "${namespace}".`);
    if (flags.dryRun) yield { workflow };
    else {
      const metadata = await target.cluster.create(WORKFLOWS, workflow, { dryRun: flags.serverDryRun });
      const newWorkflow = { ...workflow, metadata };
      yield { workflow: newWorkflow, handle: flags.serverDryRun ? undefined : target.createHandle(newWorkflow) };
    }
  }
}

async function* submitLocally(files: string[], flags: SubmitFlags): Submissions {
  if (flags.from !== undefined) throw new UserError('--from requires a cluster: a local run reads only files');
  const input = await readRunInput(files, flags);
  for (const warning of input.warnings) printNotice(warning);
  const { namespace = '' } = input.workflow.metadata;
  function applyNamespace<T extends KubeObject>(object: T): T {
    if (!flags.namespace || object.metadata.namespace !== namespace) return object;
    return { ...object, metadata: { ...object.metadata, namespace: flags.namespace } };
  }
  const workflow = applyNamespace(applySubmitOptions(input.workflow, { ...flags, instanceid: undefined }, namespace));
  if (flags.dryRun || flags.serverDryRun) return yield { workflow };
  const dependencies = input.supporting.map(({ type, object }) => ({ type, object: applyNamespace(object) }));
  const handle = await (await import('./background.ts')).startInBackground(
    { ...input, workflow, supporting: dependencies },
    flags,
  );
  yield { workflow: await handle.read(), handle };
}

export async function runSubmitCommand(files: string[], flags: SubmitFlags): Promise<void> {
  if (files.length > 0 === (flags.from !== undefined)) throw new UserError('specify either files or --from');
  const isDryRun = flags.dryRun || flags.serverDryRun;
  const printWorkflow = createWorkflowPrinter({ ...flags, output: flags.output ?? (isDryRun ? 'yaml' : 'short') });
  const target = await resolveTarget(flags);
  const handles: WorkflowHandle[] = [];
  const submissions = target.kind === 'cluster' ? submitToCluster(target, files, flags) : submitLocally(files, flags);
  for await (const { workflow, handle } of submissions) {
    await printWorkflow(workflow);
    if (handle) handles.push(handle);
  }
  await followWorkflows(handles, flags);
}
