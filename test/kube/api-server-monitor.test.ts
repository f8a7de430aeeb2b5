import { once } from 'node:events';
import { expect, it } from 'vitest';
import { ApiClient } from '../../src/kube/api-client.ts';
import { ApiServerMonitor } from '../../src/kube/api-server-monitor.ts';
import { startHttpServer } from '../support/servers.ts';

it("measures the server's clock offset, and reports an outage after three consecutive failures", async (context) => {
  const statusCodes = [200, 503, 503, 403, 401, 503, 503, 200];
  let requestCount = 0;
  const server = await startHttpServer((_, response) => {
    const date = new Date(Date.now() + 600_000).toUTCString();
    response.writeHead(statusCodes[requestCount++] ?? 200, { date }).end();
  });
  context.onTestFinished(() => server.stop());
  const monitor = new ApiServerMonitor(
    new ApiClient({ server: server.url, tls: {}, getCredentials: async () => ({}) }),
  );
  context.onTestFinished(() => monitor.stop());

  await monitor.start(1);
  expect(monitor.clockOffsetMs).toBeGreaterThan(590_000);
  expect(monitor.clockOffsetMs).toBeLessThanOrEqual(600_000);
  expect([await once(monitor, 'reachability'), requestCount]).toEqual([[false], 7]);
  expect([await once(monitor, 'reachability'), requestCount]).toEqual([[true], 8]);
});
