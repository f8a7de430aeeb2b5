import { runTemporalSandbox } from '../src/local/temporal/temporal-sandbox.ts';

await runTemporalSandbox();
