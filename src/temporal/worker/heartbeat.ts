import type { ActivityInterceptorsFactory } from '@temporalio/worker';

/** Heartbeats for each activity that has a `heartbeatTimeout`, so that it is retried promptly after a crash. */
export const createHeartbeatInterceptor: ActivityInterceptorsFactory = (context) => ({
  inbound: {
    async execute(input, next): Promise<unknown> {
      const { heartbeatTimeoutMs } = context.info;
      using _timer = heartbeatTimeoutMs ? setInterval(() => context.heartbeat(), heartbeatTimeoutMs / 5) : undefined;
      return await next(input);
    },
  },
});
