// Calls the pod's executor plugins to run a template, using Argo's plugin protocol.

import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../api/errors.ts';
import type { Outputs, Template } from '../../api/index.ts';
import { parseExactJson, stringifyExactJson } from '../../api/json/large-integers.ts';
import { MAX_TIMER_MS } from '../../api/limits/maximums.ts';
import { outputs as outputsSchema } from '../../api/schema/values.ts';
import { createBufferContent } from '../../artifacts/chunks.ts';
import { StoreError } from '../../artifacts/errors.ts';
import { sendRequest } from '../../artifacts/http-client.ts';
import { retryOperation } from '../../artifacts/retry.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import type { TemplateEnvironment, TemplateResult } from './environment.ts';
import { readResponseText } from './response-text.ts';

const RESPONSE_TIMEOUT_MS = 30_000;
/** A plugin starts with its pod, and may take a minute to listen. */
const RETRY_DELAYS_MS = [50, 100, 200, 200, 400, 400, 800, 1600, ...Array<number>(20).fill(3000)];
/** Applies if the node is incomplete and the response has no `requeue`. */
const DEFAULT_REQUEUE = '10s';
/** Prevents a busy loop if `requeue` is `0s`. */
const MIN_REQUEUE_MS = 100;

type Plugin = TemplateEnvironment['plugins'][number];

interface PluginResponse {
  node: { phase?: string; message?: string; outputs?: unknown };
  requeue?: string;
}

async function callPlugin({ port, tokenFile }: Plugin, request: object): Promise<Partial<PluginResponse> | null> {
  const response = await sendRequest({
    method: 'POST',
    url: `http://localhost:${port}/api/v1/template.execute`,
    headers: [
      { name: 'content-type', value: 'application/json' },
      { name: 'authorization', value: `Bearer ${await readFile(tokenFile, 'utf8')}` },
    ],
    body: createBufferContent(Buffer.from(stringifyExactJson(request))),
    idleTimeoutMs: RESPONSE_TIMEOUT_MS,
  });
  const text = await readResponseText(response);
  if (response.status === 404) return null;
  if (response.status !== 200) throw new StoreError(`${response.statusLine}: ${text}`, response.status === 503);
  return parseExactJson(text);
}

/** Returns the first response that has a `node`: that plugin handles the template. */
async function callPlugins(plugins: Plugin[], request: object): Promise<PluginResponse> {
  for (const plugin of plugins) {
    try {
      const response = await retryOperation({ retryDelaysMs: RETRY_DELAYS_MS }, () => callPlugin(plugin, request));
      if (response?.node) return { ...response, node: response.node };
    } catch (error) {
      throw new Error(`the plugin on port ${plugin.port}: ${getErrorMessage(error)}`);
    }
  }
  throw new Error('no plugin executed the template');
}

function parseOutputs(value: unknown): Outputs | undefined {
  if (value === undefined || value === null) return undefined;
  const { data, error } = outputsSchema.safeParse(value);
  if (error) throw new Error(`the plugin's outputs are not valid at ${error.issues[0]?.path.join('.') || 'the root'}`);
  return data;
}

export async function runPluginTemplate(
  { archiveLocation: _, ...template }: Template,
  { workflow, plugins, log }: TemplateEnvironment,
): Promise<TemplateResult> {
  // Argo always serializes `inputs`, `outputs` and `metadata`, and plugins assume that they are present.
  const request = {
    workflow: { metadata: workflow },
    template: { inputs: {}, outputs: {}, metadata: {}, ...template },
  };
  for (;;) {
    const { node, requeue } = await callPlugins(plugins, request);
    const { phase, message } = node;
    log(`the plugin returned the phase ${phase}${message ? `: ${message}` : ''}`);
    if (phase === 'Succeeded' || phase === 'Failed' || phase === 'Error') {
      return { phase, message, outputs: parseOutputs(node.outputs) };
    }
    if (phase && phase !== 'Pending' && phase !== 'Running') throw new Error(`invalid phase "${phase}" from plugin`);
    await sleep(Math.min(Math.max(parseGoDurationMs(requeue || DEFAULT_REQUEUE), MIN_REQUEUE_MS), MAX_TIMER_MS));
  }
}
