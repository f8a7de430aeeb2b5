import type { RequestListener } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { LOCAL_STORE_ENDPOINT } from '../../src/api/artifacts/location.ts';
import type { HTTP, Template } from '../../src/api/index.ts';
import type { TemplateEnvironment } from '../../src/executor/templates/environment.ts';
import { runTemplate } from '../../src/executor/templates/index.ts';
import { createConditionCheck } from '../../src/executor/templates/resource-conditions.ts';
import { parseManifest } from '../../src/executor/templates/resource-manifest.ts';
import { addOwnerReferences, getNamespaceFlags } from '../../src/executor/templates/resource-owner.ts';
import { createDirectory, createFile, ENVIRONMENT, selectSecret } from '../artifacts/support.ts';
import { createSelfSignedCertificate, startHttpServer } from '../support/servers.ts';

const workflow = { namespace: 'team', name: 'wf', uid: 'the-uid' };
const environment: TemplateEnvironment = {
  workflow,
  artifacts: ENVIRONMENT,
  readSecret: ENVIRONMENT.readSecret,
  plugins: [],
  log() {},
};
const runTestTemplate = (template: Template, overrides: Partial<TemplateEnvironment> = {}) =>
  runTemplate(template, { ...environment, ...overrides });
const matchFailure = (message: string) => ({ phase: 'Failed', message: expect.stringContaining(message) });

async function startServer(handler: RequestListener, tls?: object) {
  const server = await startHttpServer(handler, tls);
  onTestFinished(server.stop);
  return server;
}

describe('http', () => {
  it('sends the method, query, headers and body, and returns the response body as its result', async () => {
    const { url } = await startServer(async (request, response) =>
      response.end(
        JSON.stringify([
          request.method,
          request.url,
          request.headers.host,
          request.headers['x-token'],
          await text(request),
        ]),
      ),
    );
    const headers = [
      { name: 'Host', value: 'virtual' },
      { name: 'X-Token', valueFrom: { secretKeyRef: selectSecret('confidential') } },
    ];
    const sendEchoRequest = async (http: Partial<HTTP>) =>
      JSON.parse(
        (await runTestTemplate({ http: { url: `${url}/a?b=x%20y`, headers, ...http } })).outputs?.result ?? '',
      );
    expect(await sendEchoRequest({})).toEqual(['GET', '/a?b=x%20y', 'virtual', 'confidential', '']);
    expect((await sendEchoRequest({ method: 'DELETE', body: 'é' })).at(-1)).toBe('é');
    expect((await sendEchoRequest({ method: 'PUT', bodyFrom: { bytes: btoa('bytes') } })).at(-1)).toBe('bytes');
  });

  it('derives the phase from the status code or successCondition, and does not retry', async () => {
    let requestCount = 0;
    const { url } = await startServer((_, response) =>
      response.writeHead(503, { 'x-two-words': ++requestCount }).end('body'),
    );
    const outputs = { result: 'body' };
    expect(await runTestTemplate({ http: { url } })).toEqual({
      phase: 'Failed',
      message: 'received non-2xx response code: 503',
      outputs,
    });
    const successCondition =
      'response.statusCode == 503 && response.headers["X-Two-Words"][0] == "2" && request.method == "POST"';
    expect(await runTestTemplate({ http: { url, method: 'POST', successCondition } })).toEqual({
      phase: 'Succeeded',
      outputs,
    });
    expect(await runTestTemplate({ http: { url, successCondition: 'response.body contains "x"' } })).toEqual({
      ...matchFailure('evaluated false'),
      outputs,
    });
  });

  it('produces its output parameters, also after a failure', async () => {
    const { url } = await startServer(({ url }, response) =>
      response.writeHead(Number(url?.slice(1))).end('{"a":{"b":7}}'),
    );
    const parameters = [
      { name: 'literal', value: 'text', globalName: 'exported' },
      { name: 'code', valueFrom: { expression: 'inputs.parameters.prefix + string(response.statusCode)' } },
      { name: 'jq', valueFrom: { jqFilter: '.a' } },
      { name: 'dollar', valueFrom: { jsonPath: '$.a.b' } },
      { name: 'braces', valueFrom: { jsonPath: '{.a.b}' } },
      { name: 'absent', valueFrom: { jsonPath: '$.absent', default: 'fallback' } },
    ];
    const inputs = { parameters: [{ name: 'prefix', value: 'HTTP ' }] };
    for (const [code, expectedPhase] of [
      [200, 'Succeeded'],
      [500, 'Failed'],
    ]) {
      const { phase, outputs } = await runTestTemplate({
        http: { url: `${url}/${code}` },
        inputs,
        outputs: { parameters },
      });
      const expectedValues = ['text', `HTTP ${code}`, '{"b":7}', '7', '7', 'fallback'];
      expect(phase).toBe(expectedPhase);
      expect(outputs?.parameters).toEqual(
        parameters.map((parameter, index) => ({ ...parameter, value: expectedValues[index] })),
      );
    }
    const invalidOutputs = { parameters: [{ name: 'keys', valueFrom: { jqFilter: '.a.b | keys' } }] };
    expect(await runTestTemplate({ http: { url: `${url}/200` }, outputs: invalidOutputs })).toMatchObject(
      matchFailure('output parameter keys'),
    );
  });

  it('fails at its timeout, on an oversized response, and on an unknown certificate', async () => {
    const stalledServer = await startServer((_, response) => response.write('never ends'));
    expect(await runTestTemplate({ http: { url: stalledServer.url, timeoutSeconds: 1 } })).toEqual(
      matchFailure('deadline exceeded after 1 s'),
    );
    const largeServer = await startServer((_, response) => response.end(Buffer.alloc(2 ** 21)));
    expect(await runTestTemplate({ http: { url: largeServer.url } })).toEqual(matchFailure('over 1.5 MiB'));
    const { url } = await startServer((_, response) => response.end(), await createSelfSignedCertificate());
    expect(await runTestTemplate({ http: { url } })).toEqual(matchFailure('self-signed certificate'));
    expect(await runTestTemplate({ http: { url, insecureSkipVerify: true } })).toMatchObject({ phase: 'Succeeded' });
  });

  it('accepts a timeout above the maximum timer delay', async () => {
    const { url } = await startServer((_, response) => setTimeout(() => response.end('late'), 50));
    for (const timeoutSeconds of [3_000_000, 999_999_999])
      expect(await runTestTemplate({ http: { url, timeoutSeconds } })).toEqual({
        phase: 'Succeeded',
        outputs: { result: 'late' },
      });
    expect(await runTestTemplate({ http: { url, timeoutSeconds: -1 } })).toEqual(
      matchFailure('deadline exceeded after -1 s'),
    );
  });

  it.each([
    ['HEAD', 200, {}],
    ['DELETE', 204, {}],
    ['GET', 304, {}],
    ['POST', 200, { 'content-length': 0 }],
  ])('accepts a response with an encoding and no body: %s, %i', async (method, statusCode, headers) => {
    const { url } = await startServer((_, response) =>
      response.writeHead(statusCode, { ...headers, 'content-encoding': 'gzip' }).end(),
    );
    const http = { url, method, successCondition: `response.statusCode == ${statusCode}` };
    expect(await runTestTemplate({ http })).toEqual({ phase: 'Succeeded', outputs: { result: '' } });
  });
});

describe('data', () => {
  const runDataStep = (key: string, ...expressions: string[]) =>
    runTestTemplate(
      {
        archiveLocation: { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'b', key: 'unused' } },
        data: {
          source: { artifactPaths: { name: 'files', s3: { key } } },
          transformation: expressions.map((expression) => ({ expression })),
        },
      },
      {
        artifacts: {
          ...ENVIRONMENT,
          localStoreDirectory: createDirectory({ 'b/d/a.csv': '', 'b/d/c.txt': '', 'b/d/sub/b.csv': '' }),
        },
      },
    );

  it("lists a key in the workflow's repository, and applies its expressions in order", async () => {
    const { outputs } = await runDataStep('d', 'filter(data, {# endsWith ".csv"})', 'map(data, {# + "!"})');
    expect(outputs).toEqual({ result: '["d/a.csv!","d/sub/b.csv!"]' });
  });

  it('names the missing key or the invalid transformation step', async () => {
    expect(await runDataStep('nothing')).toEqual(matchFailure('no key found of name nothing'));
    expect(await runDataStep('d', 'data', 'data +')).toEqual(matchFailure('error processing data step 1'));
  });
});

describe('plugin', () => {
  const template = { name: 'main', plugin: { hello: { to: 'you' } } };
  async function startPlugin(...responses: [statusCode: number, body?: object][]) {
    const requests: unknown[] = [];
    const { port } = await startServer(async (request, response) => {
      requests.push([request.url, request.headers.authorization, await json(request)]);
      const [statusCode, body] = responses.shift() ?? [500];
      response.writeHead(statusCode).end(JSON.stringify(body));
    });
    return { port, tokenFile: createFile('token'), requests };
  }

  it('calls the plugins in order, and polls until the node completes', async () => {
    const outputs = { result: 'r', parameters: [{ name: 'p', value: 'v' }] };
    const finalResponse = { node: { phase: 'Succeeded', message: 'Hello', outputs } };
    const plugins = [
      await startPlugin([404], [200, {}]),
      await startPlugin([503], [200, { node: { phase: 'Running' }, requeue: '1ms' }], [200, finalResponse]),
    ];
    expect(await runTestTemplate(template, { plugins })).toEqual(finalResponse.node);
    const expectedRequest = {
      workflow: { metadata: workflow },
      template: { ...template, inputs: {}, outputs: {}, metadata: {} },
    };
    expect(plugins[1]?.requests).toEqual(Array(3).fill(['/api/v1/template.execute', 'Bearer token', expectedRequest]));
  });

  it("adds the declared output parameters that the plugin's response lacks", async () => {
    const pluginParameter = { name: 'a', value: 'from the plugin' };
    const plugins = [
      await startPlugin([200, { node: { phase: 'Succeeded', outputs: { parameters: [pluginParameter] } } }]),
    ];
    const parameters = ['a', 'b'].map((name) => ({ name, value: 'declared' }));
    const { outputs } = await runTestTemplate({ ...template, outputs: { parameters } }, { plugins });
    expect(outputs?.parameters).toEqual([pluginParameter, parameters[1]]);
  });

  it('fails if no plugin handles the template, or a response is invalid', async () => {
    expect(await runTestTemplate(template)).toEqual(matchFailure('no plugin executed the template'));
    expect(await runTestTemplate(template, { plugins: [await startPlugin([403, {}])] })).toEqual(
      matchFailure('403 Forbidden'),
    );
    const node = { phase: 'Succeeded', outputs: { parameters: 'none' } };
    expect(await runTestTemplate(template, { plugins: [await startPlugin([200, { node }])] })).toEqual(
      matchFailure('not valid at parameters'),
    );
  });
});

// The tests that require an API server are in test/cluster/steps/templates.test.ts.
describe('resource', () => {
  const object = { status: { phase: 'Done', count: 3, ready: true, list: [{ code: 7 }], empty: null } };

  it.each([
    ['status.phase == Done, status.count > 2, status.count<4, status.ready = true', true],
    ['status.phase in (Done, Failed), status.phase != Failed, status.absent notin (a)', true],
    ['status.list.0.code == 7, status.empty, !status.absent, !status.list.length, !status.constructor', true],
    ['status.phase == Done, status.count > 3', false],
    ['status.phase > 0', false],
    ['status.absent < 1', false],
  ])('evaluates the condition %s to %s', (successCondition, isMet) => {
    expect(createConditionCheck({ action: 'get', successCondition })(object)).toBe(isMet);
  });

  it('fails on any one term of failureCondition, even when successCondition holds', () => {
    const isSuccessful = createConditionCheck({
      action: 'get',
      successCondition: 'status',
      failureCondition: 'status.absent, status.count > 0',
    });
    expect(() => isSuccessful(object)).toThrow("failure condition 'status.count>0' evaluated true");
  });

  it('adds the owner reference to every object of a manifest', () => {
    const objects = parseManifest(
      '---\nkind: A\n---\nkind: List\nitems: [{kind: B, metadata: {ownerReferences: [{name: other}]}}]\n---\n',
    );
    const targets = objects.map(() => ({ metadata: { namespace: 'team' } }));
    const lines = addOwnerReferences(objects, targets, workflow).manifest.split('\n');
    const owner = { kind: 'Workflow', name: 'wf', uid: 'the-uid', controller: true };
    expect(lines.map((line) => JSON.parse(line).metadata.ownerReferences)).toMatchObject([
      [owner],
      [{ name: 'other' }, owner],
    ]);
  });

  it.each(['-n other', '-nother', '-n=other', '--force --namespace other', '-n first --namespace=other'])(
    'finds the namespace in the flags %s',
    (flags) => expect(getNamespaceFlags(flags.split(' '))).toEqual(['--namespace=other']),
  );

  it('rejects invalid input before it runs kubectl', async () => {
    expect(await runTestTemplate({ resource: { action: 'exec', flags: ['x'] } })).toEqual(
      matchFailure('must be one of'),
    );
    expect(await runTestTemplate({ resource: { action: 'get' } })).toEqual(matchFailure('flags or manifest'));
    expect(await runTestTemplate({ resource: { action: 'delete', successCondition: 'a' } })).toEqual(
      matchFailure('not supported for delete'),
    );
    expect(await runTestTemplate({ resource: { action: 'get', successCondition: 'a >= 1' } })).toEqual(
      matchFailure('failed to parse'),
    );
  });
});
