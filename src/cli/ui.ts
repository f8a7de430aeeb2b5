import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { readHistoryFile } from '../client/history-file.ts';
import type { TargetOptions } from '../client/target.ts';
import { createFileSource } from '../web/server/file-source.ts';
import { serveUi } from '../web/server/server.ts';
import type { WorkflowSource } from '../web/server/source.ts';
import { createTargetSource } from '../web/server/target-source.ts';
import { isFileName } from './debug/source.ts';
import { resolveTarget } from './target.ts';
import { printNotice } from './terminal/output.ts';

const PAGE_DIRECTORY = fileURLToPath(new URL('web/', import.meta.url));

interface OpenedSource {
  source: WorkflowSource;
  /** The workflow that the printed link opens. */
  workflowKey?: string;
}

/** Only prints the link. Passing it to a browser as an argument would expose its token to every local user. */
export async function runUiCommand(args: string[], flags: TargetOptions & { port?: number }): Promise<void> {
  const hasFiles = args.length > 1 || args.some((arg) => isFileName(arg) || existsSync(arg));
  const { source, workflowKey } = await (hasFiles ? openFileSource(args) : openTargetSource(args[0], flags));
  const server = await serveUi(source, { port: flags.port ?? 0, pageDirectory: PAGE_DIRECTORY });
  printNotice('Open this link in a browser. Do not share it: it contains an access token. Ctrl-C stops the server.');
  process.stdout.write(`${server.buildLink(workflowKey)}\n`);
}

async function openFileSource(names: string[]): Promise<OpenedSource> {
  const files = await Promise.all(names.map(async (name) => ({ name, history: await readHistoryFile(name) })));
  const source = createFileSource(files);
  return { source, workflowKey: files.length === 1 ? (await source.list())[0]?.key : undefined };
}

async function openTargetSource(name: string | undefined, options: TargetOptions): Promise<OpenedSource> {
  const target = await resolveTarget(options);
  return { source: createTargetSource(target), workflowKey: name && (await target.openWorkflow(name)).key.uid };
}
