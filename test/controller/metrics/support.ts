import https from 'node:https';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';

export const WORKFLOW_REF = { namespace: 'team', name: 'wf', uid: 'u1' };

/** Binds a free loopback port. */
export async function reservePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return { port: server.address().port, release: () => new Promise((resolve) => server.close(resolve)) };
}

/** The controller's certificate is self-signed, so no scraper can verify it. */
export function scrapeOverHttps(port) {
  return new Promise((resolve, reject) => {
    const options = { host: '127.0.0.1', port, path: '/metrics', rejectUnauthorized: false, agent: false };
    https.get(options, (response) => resolve(text(response))).on('error', reject);
  });
}

/** Returns the values by series. Throws if Prometheus would reject `body`. */
export function parseMetrics(body) {
  const values = {};
  const declaredNames = new Set();
  for (const line of body.trimEnd().split('\n')) {
    const [, metricName] = /^# TYPE (\w+) (counter|gauge|histogram)$/.exec(line) ?? [];
    if (declaredNames.has(metricName)) throw new Error(`${metricName} is declared twice`);
    if (metricName) declaredNames.add(metricName);
    if (metricName || /^# HELP \w+ /.test(line) || line === '') continue;
    const [, series, value] = /^([a-z]\w*(?:\{(?:[a-zA-Z_]\w*="(?:[^"\\]|\\[\\"n])*",?)+\})?) (\S+)$/.exec(line) ?? [];
    if (!series || Object.hasOwn(values, series)) throw new Error(`malformed or duplicate series: ${line}`);
    values[series] = Number(value);
  }
  return values;
}
