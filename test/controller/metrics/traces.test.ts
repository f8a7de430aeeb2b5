// Exports to a mock collector on loopback, with each protocol.
import http from 'node:http';
import http2 from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { WorkflowTracer } from '../../../src/controller/metrics/traces.ts';
import { WORKFLOW_REF } from './support.ts';

const buildTimestamps = (startSecond, endSecond) => ({
  startedAt: `2026-01-01T00:00:0${startSecond}Z`,
  finishedAt: `2026-01-01T00:00:0${endSecond}Z`,
});
const STATUS = { phase: 'Failed', message: 'child failed', ...buildTimestamps(0, 9) };
const ROOT = { id: 'wf', name: 'wf', type: 'Steps', phase: 'Failed', ...buildTimestamps(0, 9) };
const STEP = {
  id: 'wf-1',
  name: 'wf[0].a',
  type: 'Pod',
  phase: 'Succeeded',
  boundaryID: 'wf',
  ...buildTimestamps(1, 4),
};

let server;
afterEach(() => {
  vi.unstubAllEnvs();
  server?.close();
});

async function startCollector(protocol) {
  const bodies = [];
  server = (protocol === 'grpc' ? http2 : http).createServer(async (request, response) => {
    bodies.push(await buffer(request));
    if (protocol !== 'grpc') return response.end();
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': '0' });
    response.end(Buffer.alloc(5));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', `http://127.0.0.1:${server.address().port}`);
  vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', protocol);
  return bodies;
}

describe('traces', () => {
  it('form one tree from the spans of two replicas', async () => {
    const bodies = await startCollector('http/json');
    vi.stubEnv('OTEL_SERVICE_NAME', 'custom-service');
    const [firstTracer, secondTracer] = [await WorkflowTracer.create(), await WorkflowTracer.create()];
    firstTracer.emitNodeSpan(WORKFLOW_REF, { startedAt: STATUS.startedAt }, STEP);
    await firstTracer.stop();
    secondTracer.emitNodeSpan(WORKFLOW_REF, STATUS, ROOT);
    secondTracer.emitWorkflowSpan(WORKFLOW_REF, STATUS);
    await secondTracer.stop();
    const batches = bodies.flatMap((body) => JSON.parse(body).resourceSpans);
    const [step, root, workflow] = batches.flatMap(({ scopeSpans }) => scopeSpans[0].spans);
    const traceId = firstTracer.computeTraceId(WORKFLOW_REF);
    expect(step).toMatchObject({ name: 'node', traceId, parentSpanId: root.spanId });
    expect(BigInt(step.endTimeUnixNano) - BigInt(step.startTimeUnixNano)).toBe(3_000_000_000n);
    expect(root).toMatchObject({ traceId, parentSpanId: workflow.spanId });
    expect(workflow).toMatchObject({ name: 'workflow', traceId, status: { code: 2, message: 'child failed' } });
    expect(workflow.parentSpanId).toBeUndefined();
    expect(batches[0].resource.attributes).toContainEqual({
      key: 'service.name',
      value: { stringValue: 'custom-service' },
    });
  });

  it.each(['grpc', 'http/protobuf'])('are sent by %s', async (protocol) => {
    const bodies = await startCollector(protocol);
    const tracer = await WorkflowTracer.create();
    tracer.emitWorkflowSpan(WORKFLOW_REF, STATUS);
    await tracer.stop();
    expect(bodies[0].toString('hex')).toContain(tracer.computeTraceId(WORKFLOW_REF));
  });

  it('respect OTEL_TRACES_SAMPLER', async () => {
    const bodies = await startCollector('http/json');
    vi.stubEnv('OTEL_TRACES_SAMPLER', 'parentbased_traceidratio');
    vi.stubEnv('OTEL_TRACES_SAMPLER_ARG', '0');
    const tracer = await WorkflowTracer.create();
    tracer.emitNodeSpan(WORKFLOW_REF, STATUS, STEP);
    await tracer.stop();
    expect(bodies).toEqual([]);
  });

  it('reject an unknown protocol', async () => {
    vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'smtp');
    await expect(WorkflowTracer.create()).rejects.toThrow('not "smtp"');
  });
});
