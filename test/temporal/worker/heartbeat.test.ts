import { expect, it, vi } from 'vitest';
import { createHeartbeatInterceptor } from '../../../src/temporal/worker/heartbeat.ts';

it.each([
  [50, true],
  [undefined, false],
])(
  'with a heartbeatTimeoutMs of %s, heartbeats only while the activity runs: %s',
  async (heartbeatTimeoutMs, isExpected) => {
    const heartbeat = vi.fn();
    const { inbound } = createHeartbeatInterceptor({ info: { heartbeatTimeoutMs }, heartbeat });
    const runActivity = () => new Promise((resolve) => setTimeout(resolve, 40, 'result'));
    expect(await inbound.execute({}, runActivity)).toBe('result');
    const heartbeatCount = heartbeat.mock.calls.length;
    expect(heartbeatCount > 0).toBe(isExpected);
    await runActivity();
    expect(heartbeat).toHaveBeenCalledTimes(heartbeatCount);
  },
);
