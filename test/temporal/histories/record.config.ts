import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/temporal/histories/record.ts'], testTimeout: 120_000 } });
