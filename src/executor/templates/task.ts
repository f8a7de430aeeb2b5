// The `main` container of a resource, data, http or plugin step.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { getErrorMessage } from '../../api/errors.ts';
import type { Secret, SecretKeySelector } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { SECRETS } from '../../api/resources.ts';
import { MAIN_CONTAINER, type TaskOutcome, type TemplateTask } from '../../pod/executor-contract.ts';
import { PLUGIN_TOKENS_SUBPATH } from '../../pod/paths.ts';
import { createArtifactEnvironment, type ExecutorPaths } from '../paths.ts';
import { saveLog } from '../save-outputs.ts';
import { getPodCluster } from '../task-result.ts';
import { runTemplate } from './index.ts';

/** The message must fit in the termination message, even if the outputs are in a WorkflowTaskResult. */
const MAX_SUCCESS_MESSAGE_LENGTH = 200;

async function readSecret(namespace: string, { name = '', key, optional }: SecretKeySelector): Promise<string> {
  const secret: Secret | undefined = await (await getPodCluster()).get(SECRETS, { namespace, name });
  const value = getOwnValue(secret?.data, key);
  if (value !== undefined || optional) return Buffer.from(value ?? '', 'base64').toString();
  throw new Error(secret ? `secret '${name}' does not have the key '${key}'` : `secrets "${name}" not found`);
}

export async function runTemplateTask(task: TemplateTask, paths: ExecutorPaths): Promise<TaskOutcome> {
  const { namespace } = task.address;
  const { ARGO_WORKFLOW_NAME: name = '', ARGO_WORKFLOW_UID: uid = '' } = process.env;
  const logLines: string[] = [];
  const { phase, message, outputs } = await runTemplate(task.template, {
    workflow: { namespace, name, uid },
    artifacts: createArtifactEnvironment(paths),
    readSecret: (selector: SecretKeySelector): Promise<string> => readSecret(namespace, selector),
    plugins: (task.plugins ?? []).map(({ container, port }) => ({
      port,
      tokenFile: path.join(paths.runDir, PLUGIN_TOKENS_SUBPATH, container, 'token'),
    })),
    log: (line: string): void => {
      console.log(line);
      logLines.push(line);
    },
  });
  const outcome: TaskOutcome =
    phase === 'Succeeded'
      ? { outputs, message: message?.slice(0, MAX_SUCCESS_MESSAGE_LENGTH) }
      : { outputs, failure: { phase, message: message ?? '' } };
  // Argo does not archive the log of a data step.
  if (!task.archive.takesLogs || !task.template.resource) return outcome;
  if (outcome.failure) logLines.push(`Error: ${outcome.failure.message}`);
  const file = path.join(mkdtempSync(path.join(tmpdir(), 'log-')), MAIN_CONTAINER);
  writeFileSync(file, logLines.map((line) => `${line}\n`).join(''));
  try {
    const artifacts = [await saveLog(MAIN_CONTAINER, file, task.archive, paths)];
    return { ...outcome, outputs: { ...outputs, artifacts } };
  } catch (error) {
    return { failure: { phase: 'Error', message: getErrorMessage(error) }, ...outcome };
  }
}
