// The hand-written Temporal workflow that bench/temporal-steps.ts compares with a chain of Temporal steps.
import { proxyActivities } from '@temporalio/workflow';

export async function runChain(taskQueue: string, length: number): Promise<string> {
  const { increment } = proxyActivities<{ increment(value: string): Promise<string> }>({
    taskQueue,
    startToCloseTimeout: '1 minute',
  });
  let value = '0';
  for (let index = 0; index < length; index++) value = await increment(value);
  return value;
}
