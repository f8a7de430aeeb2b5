// Exports workflow and node spans over OTLP. Each span is built from the status on completion, and its IDs are hashes,
// so the spans of one workflow form one trace across replicas and restarts.
import { hash } from 'node:crypto';
import { ROOT_CONTEXT, SpanStatusCode, TraceFlags, type Tracer, trace } from '@opentelemetry/api';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import * as sdk from '@opentelemetry/sdk-trace';
import { UserError } from '../../api/errors.ts';
import type { NodeStatus } from '../../api/index.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import { formatWorkflowId } from '../../api/workflow.ts';
import type { StatusUpdate } from '../../engine/index.ts';

/** One status write can complete a whole loop. */
const MAX_QUEUED_SPANS = 20_000;
const EXPORT_TIMEOUT_MS = 5000;

type Status = StatusUpdate['status'];

interface SpanFields {
  name: 'workflow' | 'node';
  spanId: string;
  parentId?: string;
  attributes: Record<string, string | undefined>;
}

/** A retry changes `startedAt`, which gives new spans in the same trace. The workflow's span has no `nodeId`. */
function computeSpanId({ uid }: WorkflowRef, { startedAt }: Status, nodeId: string = ''): string {
  return hash('sha256', `${uid} ${startedAt} ${nodeId}`).slice(0, 16);
}

/** The exporters read the endpoint, headers and certificates from the environment themselves. gRPC is Argo's default. */
async function createExporter(): Promise<sdk.SpanExporter> {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env;
  const protocol = OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL || 'grpc';
  const options = { timeoutMillis: EXPORT_TIMEOUT_MS };
  switch (protocol) {
    case 'grpc':
      return new (await import('@opentelemetry/exporter-trace-otlp-grpc')).OTLPTraceExporter(options);
    case 'http/protobuf':
      return new (await import('@opentelemetry/exporter-trace-otlp-proto')).OTLPTraceExporter(options);
    case 'http/json':
      return new (await import('@opentelemetry/exporter-trace-otlp-http')).OTLPTraceExporter(options);
    default:
      throw new UserError(`OTEL_EXPORTER_OTLP_PROTOCOL must be grpc, http/protobuf or http/json, not "${protocol}"`);
  }
}

function getSamplingRatio(): number {
  const { OTEL_TRACES_SAMPLER: sampler = '', OTEL_TRACES_SAMPLER_ARG: ratio } = process.env;
  if (sampler.endsWith('always_off')) return 0;
  return sampler.endsWith('traceidratio') && ratio ? Number(ratio) : 1;
}

export class WorkflowTracer {
  private readonly provider: sdk.TracerProvider;
  private readonly tracer: Tracer;
  /** The SDK accepts span IDs only from an ID generator. */
  private nextIds = { traceId: '', spanId: '' };

  /** @throws UserError if the environment names an unknown protocol. */
  static async create(): Promise<WorkflowTracer> {
    return new WorkflowTracer(await createExporter());
  }

  private constructor(exporter: sdk.SpanExporter) {
    const environmentResource = detectResources({ detectors: [envDetector] });
    this.provider = new sdk.TracerProvider({
      resource: resourceFromAttributes({ 'service.name': 'tiphys' }).merge(environmentResource),
      // Sampling is by trace ID, so it applies to a whole trace.
      sampler: new sdk.TraceIdRatioBasedSampler(getSamplingRatio()),
      idGenerator: { generateTraceId: () => this.nextIds.traceId, generateSpanId: () => this.nextIds.spanId },
      spanProcessors: [new sdk.BatchSpanProcessor({ exporter, maxQueueSize: MAX_QUEUED_SPANS })],
    });
    this.tracer = this.provider.getTracer('tiphys');
  }

  computeTraceId({ uid }: WorkflowRef): string {
    return hash('sha256', uid).slice(0, 32);
  }

  emitWorkflowSpan(workflowRef: WorkflowRef, status: Status): void {
    const attributes = { 'temporal.workflow_id': formatWorkflowId(workflowRef) };
    this.emitSpan(workflowRef, status, { name: 'workflow', spanId: computeSpanId(workflowRef, status), attributes });
  }

  emitNodeSpan(workflowRef: WorkflowRef, status: Status, node: NodeStatus): void {
    const template = node.templateName ?? node.templateRef?.template;
    this.emitSpan(workflowRef, node, {
      name: 'node',
      spanId: computeSpanId(workflowRef, status, node.id),
      parentId: computeSpanId(workflowRef, status, node.boundaryID),
      attributes: { node_id: node.id, node_type: node.type, node_name: node.name, template },
    });
  }

  stop(): Promise<void> {
    return this.provider.shutdown();
  }

  private emitSpan(workflowRef: WorkflowRef, status: Status | NodeStatus, fields: SpanFields): void {
    const { phase, message, startedAt, finishedAt } = status;
    const { name, namespace } = workflowRef;
    const traceId = this.computeTraceId(workflowRef);
    this.nextIds = { traceId, spanId: fields.spanId };
    const context = fields.parentId
      ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: fields.parentId, traceFlags: TraceFlags.SAMPLED })
      : ROOT_CONTEXT;
    const endTime = new Date(finishedAt ?? Date.now());
    const attributes = { name, namespace, phase: phase ?? undefined, ...fields.attributes };
    const span = this.tracer.startSpan(fields.name, { startTime: new Date(startedAt ?? endTime), attributes }, context);
    if (isFailurePhase(phase ?? undefined))
      span.setStatus({ code: SpanStatusCode.ERROR, message: message ?? undefined });
    span.end(endTime);
  }
}
