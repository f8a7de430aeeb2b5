// The read-only HTTP API.
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { ExplanationInput } from '../../replay/explain.ts';
import type { SourceInfo } from '../api.ts';
import { buildNodeDetail, buildWorkflowDetail } from './detail.ts';
import { readLogTail } from './log.ts';
import { recordCurrentState, recordHistory } from './recording.ts';
import type { WorkflowProvider, WorkflowSource } from './source.ts';

type ApiEnv = { Variables: { provider: WorkflowProvider } };

export function createApiRoutes(source: WorkflowSource): Hono {
  const workflowRoutes = new Hono<ApiEnv>()
    .use(async (context, next) => {
      context.set('provider', await source.open(context.req.param('key') ?? ''));
      await next();
    })
    .get('/revision', async (context) => context.json(await context.var.provider.getRevision()))
    .get('/current', (context) => context.json(recordCurrentState(context.var.provider.workflow)))
    .get('/history', async (context) => context.json(recordHistory(await context.var.provider.getReplayer())))
    .get('/detail', async (context) => {
      const { node, at: eventText } = context.req.query();
      const input = await getExplanationInputAt(context.var.provider, eventText);
      return context.json(node === undefined ? buildWorkflowDetail(input) : buildNodeDetail(input, node));
    })
    .get('/log', async (context) => {
      const { pod = '', container } = context.req.query();
      return context.json(await readLogTail(context.var.provider, pod, container));
    });
  return new Hono()
    .get('/source', (context) => context.json({ description: source.description } satisfies SourceInfo))
    .get('/workflows', async (context) => context.json(await source.list()))
    .route('/workflows/:key', workflowRoutes);
}

async function getExplanationInputAt(
  provider: WorkflowProvider,
  eventText: string | undefined,
): Promise<ExplanationInput> {
  if (eventText === undefined) return provider.getExplanationInput();
  const replayer = await provider.getReplayer();
  const frameIndex = Number(eventText);
  if (!/^\d+$/.test(eventText) || frameIndex > replayer.lastFrameIndex) {
    throw new HTTPException(400, { message: `"at" must be an event index from 0 to ${replayer.lastFrameIndex}` });
  }
  return { workflow: replayer.getWorkflow(frameIndex), replayer, frameIndex };
}
