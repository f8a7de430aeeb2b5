import { UserError } from '../api/errors.ts';
import { openTarget } from '../client/open-target.ts';
import { type Target, type TargetOptions, WorkflowNotFoundError } from '../client/target.ts';
import { printNotice } from './terminal/output.ts';

/** Opens the target and prints it to stderr. A name that is not found in a cluster is never looked up locally. */
export async function resolveTarget(options: TargetOptions & { allNamespaces?: boolean }): Promise<Target> {
  const target = await openTarget(options);
  const isLocalFallback = target.isDefault && target.kind === 'local';
  const description = options.allNamespaces ? `${target.name}, all namespaces` : target.description;
  printNotice(`Using ${description}${isLocalFallback ? ', because there is no kubeconfig' : ''}.`);
  if (!target.isDefault || isLocalFallback) return target;
  function suggestLocalFlag(error: unknown): never {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    throw new UserError(`${error.message}. For a local run, add --local`);
  }
  return { ...target, openWorkflow: (name) => target.openWorkflow(name).catch(suggestLocalFlag) };
}
