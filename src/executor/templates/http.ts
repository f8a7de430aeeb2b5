import { getErrorMessage } from '../../api/errors.ts';
import type { HTTP, Template } from '../../api/index.ts';
import { MAX_TIMER_MS } from '../../api/limits/maximums.ts';
import { createBufferContent } from '../../artifacts/chunks.ts';
import { canonicalizeHeaders, type HttpResponse, redactUrl, sendRequest } from '../../artifacts/http-client.ts';
import type { VariableValue } from '../../expr/context.ts';
import type { TemplateEnvironment, TemplateResult } from './environment.ts';
import { addOutputParameters, createResultReader } from './output-parameters.ts';
import { readResponseText } from './response-text.ts';

type ResponseVariables = Record<string, VariableValue>;
type TextResponse = Omit<HttpResponse, 'body'> & { body: string };

function createTimeoutSignal(seconds: number): AbortSignal {
  return AbortSignal.timeout(Math.min(Math.max(seconds * 1000, 0), MAX_TIMER_MS));
}

/** Never retries, because the request may not be idempotent. Only `retryStrategy` repeats it. */
async function sendTemplateRequest(http: HTTP, environment: TemplateEnvironment): Promise<TextResponse> {
  const { url, timeoutSeconds, bodyFrom } = http;
  const method = http.method || 'GET';
  const headers = await Promise.all(
    (http.headers ?? []).map(async ({ name, value = '', valueFrom }) => ({
      name,
      value: valueFrom?.secretKeyRef ? (await environment.readSecret(valueFrom.secretKeyRef)).trim() : value,
    })),
  );
  const bytes = bodyFrom ? Buffer.from(bodyFrom.bytes ?? '', 'base64') : Buffer.from(http.body ?? '');
  const signal = timeoutSeconds ? createTimeoutSignal(timeoutSeconds) : undefined;
  const body = bytes.length > 0 ? createBufferContent(bytes) : undefined;
  try {
    const tls = { rejectUnauthorized: !http.insecureSkipVerify };
    const response = await sendRequest({ method, url, headers, body, tls, signal });
    environment.log(`${method} ${redactUrl(url)}: ${response.statusLine}`);
    return { ...response, body: await readResponseText(response) };
  } catch (error) {
    const cause = signal?.aborted ? `context deadline exceeded after ${timeoutSeconds} s` : getErrorMessage(error);
    throw new Error(`${method} "${redactUrl(url)}": ${cause}`);
  }
}

/** The variables of `successCondition` and of the output parameters' expressions. */
function buildVariables(http: HTTP, { status: statusCode, headers, body }: TextResponse): ResponseVariables {
  const request = {
    method: http.method ?? '',
    url: http.url,
    body: http.body ?? '',
    bodyBytes: [...Buffer.from(http.bodyFrom?.bytes ?? '', 'base64')],
    headers: canonicalizeHeaders((http.headers ?? []).map(({ name, value = '' }) => ({ name, value }))),
  };
  const headerList = Object.entries(headers).flatMap(([name, values = []]) => values.map((value) => ({ name, value })));
  return { request, response: { statusCode, body, headers: canonicalizeHeaders(headerList) } };
}

async function findFailure(
  { successCondition }: HTTP,
  statusCode: number,
  variables: ResponseVariables,
): Promise<string | undefined> {
  if (!successCondition)
    return statusCode >= 200 && statusCode < 300 ? undefined : `received non-2xx response code: ${statusCode}`;
  const { createContext, evaluateCondition } = await import('./expressions.ts');
  const isMet = evaluateCondition(successCondition, createContext(variables));
  return isMet ? undefined : `successCondition '${successCondition}' evaluated false`;
}

export async function runHttpTemplate(
  http: HTTP,
  template: Template,
  environment: TemplateEnvironment,
): Promise<TemplateResult> {
  const response = await sendTemplateRequest(http, environment);
  const { status: statusCode, body } = response;
  const variables = buildVariables(http, response);
  const message = await findFailure(http, statusCode, variables);
  const result: TemplateResult = { phase: message ? 'Failed' : 'Succeeded', message, outputs: { result: body } };
  return addOutputParameters(result, template, createResultReader(body, template, variables));
}
