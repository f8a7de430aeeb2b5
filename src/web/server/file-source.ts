// Serves history files. Each is replayed once.
import { UserError } from '../../api/errors.ts';
import type { ExplanationInput } from '../../replay/explain.ts';
import type { History } from '../../replay/history.ts';
import { Replayer } from '../../replay/replayer.ts';
import type { WorkflowRevision, WorkflowSummary } from '../api.ts';
import type { WorkflowProvider, WorkflowSource } from './source.ts';
import { buildSummary } from './summary.ts';

export interface HistoryFile {
  name: string;
  history: History;
}

export function createFileSource(files: HistoryFile[]): WorkflowSource {
  const entries = files.map((file, index) => ({ key: `file-${index + 1}`, file }));
  const providers = new Map(entries.map(({ key, file }) => [key, createFileProvider(key, file)]));
  return {
    description: files.length === 1 ? 'a history file' : 'history files',
    list: (): Promise<WorkflowSummary[]> =>
      Promise.all([...providers.values()].map(async (provider) => (await provider.getRevision()).summary)),
    async open(key: string): Promise<WorkflowProvider> {
      const provider = providers.get(key);
      if (!provider) throw new UserError(`no history file has the key "${key}"`);
      return provider;
    },
    close(): void {},
  };
}

function createFileProvider(key: string, { name, history }: HistoryFile): WorkflowProvider {
  const replayer = new Replayer(history);
  const workflow = replayer.getWorkflow(replayer.lastFrameIndex);
  const summary = { ...buildSummary(key, workflow, false), file: name };
  return {
    workflow,
    getRevision: async (): Promise<WorkflowRevision> => ({ summary, currentRevision: 0, historyRevision: 0 }),
    getReplayer: async (): Promise<Replayer> => replayer,
    getExplanationInput: async (): Promise<ExplanationInput> => ({ workflow, replayer }),
    readLogs(): never {
      throw new UserError('a history file contains no logs');
    },
  };
}
