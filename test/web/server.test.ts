import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { replaySimulation } from '../replay/record-history.ts';
import { createCliHarness, findProcesses } from '../support/cli.ts';
import { serveHistories, startUi } from './support.ts';

const { history } = (await replaySimulation('dag: {tasks: [{name: a, template: fail}]}')).replayer;
const API_PATHS = [
  'source',
  'workflows',
  ...['revision', 'current', 'history', 'detail', 'log'].map((resource) => `workflows/file-1/${resource}`),
];

/** Unlike `fetch`, sends `path` and the Host header without normalizing them. */
async function sendRequest(origin: string, path: string, headers = {}) {
  const [response] = await once(get(origin, { path, headers }), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

test('the API requires the token of this server process, which is in no command line or cookie', async () => {
  const [{ origin, token }, otherServer] = await Promise.all([serveHistories(history), serveHistories(history)]);
  for (const path of API_PATHS) {
    for (const headers of [{}, { authorization: `Bearer ${otherServer.token}` }, { cookie: `token=${token}` }]) {
      expect(await sendRequest(origin, `/api/${path}?token=${token}`, headers)).toMatchObject({
        status: 401,
        body: '{"message":"the token is missing or invalid"}',
      });
    }
  }
  const response = await sendRequest(origin, '/api/workflows', { authorization: `Bearer ${token}` });
  expect(JSON.parse(response.body)).toMatchObject([{ name: 'wf', phase: 'Failed' }]);
  expect(response.headers['set-cookie']).toBeUndefined();
  expect(response.headers['cache-control']).toBe('no-store');
  expect((await sendRequest(origin, '/')).body).not.toContain(token);
  expect(findProcesses(token)).toEqual([]);
});

test('another Host or Origin is rejected even with the token, and responses have security headers', async () => {
  const { origin, token } = await serveHistories(history);
  const { hostname, port } = new URL(origin);
  const getStatusCode = async (headers) =>
    (await sendRequest(origin, '/api/workflows', { authorization: `Bearer ${token}`, ...headers })).status;
  expect(hostname).toBe('127.0.0.1');
  for (const host of [`site.example:${port}`, `localhost.site.example:${port}`, '127.0.0.1.site.example']) {
    expect(await getStatusCode({ host })).toBe(403);
    expect((await sendRequest(origin, '/', { host })).status).toBe(403);
  }
  for (const otherOrigin of ['https://site.example', 'null', `http://127.0.0.1:${Number(port) + 1}`]) {
    expect(await getStatusCode({ origin: otherOrigin })).toBe(403);
  }
  expect(await getStatusCode({ origin })).toBe(200);
  expect(await getStatusCode({ host: 'localhost:8080', origin: 'http://localhost:8080' })).toBe(200);

  const { headers } = await sendRequest(origin, '/');
  expect(headers['content-security-policy']).toMatch(/default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect(headers['content-security-policy']).not.toMatch(/unsafe|\*/);
  expect(headers).toMatchObject({ 'referrer-policy': 'no-referrer', 'x-content-type-options': 'nosniff' });
  expect(headers['access-control-allow-origin']).toBeUndefined();
  for (const path of ['/../tiphys.js', '/%2e%2e/tiphys.js', '/..%2ftiphys.js']) {
    expect((await sendRequest(origin, path)).status).toBeOneOf([400, 404]);
  }
  expect(
    (await fetch(`${origin}/api/workflows`, { method: 'POST', headers: { authorization: `Bearer ${token}` } })).status,
  ).toBe(404);
});

test('a request for a missing resource returns an error message', async () => {
  const { origin, token } = await serveHistories(history);
  const getJson = async (path) =>
    JSON.parse((await sendRequest(origin, `/api/workflows/${path}`, { authorization: `Bearer ${token}` })).body);
  expect((await getJson('__proto__/revision')).message).toContain('no history file has the key');
  for (const eventIndex of ['-1', '1e0', '999'])
    expect((await getJson(`file-1/detail?at=${eventIndex}`)).message).toContain('from 0 to');
  expect(await getJson('file-1/detail?node=constructor')).not.toHaveProperty('explanation');
});

test('the command reports the cause when it cannot start', async () => {
  const cli = createCliHarness();
  const { origin } = await startUi(cli, '--local');
  const { port } = new URL(origin);
  const cases = [
    [['--port', port], `cannot listen on port ${port}`],
    [[cli.writeFile('truncated.json', JSON.stringify(history).slice(0, 200))], 'truncated.json is truncated'],
    [['missing.json'], 'cannot read missing.json'],
    [['no-such-run'], 'no-such-run'],
  ] as const;
  for (const [args, cause] of cases) {
    const { code, stdout, stderr } = await cli.spawnCli('ui', '--local', ...args).result;
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain('    at ');
  }
});
