import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Most tests wait for servers, so one worker a core would leave the machine idle.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 180_000,
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/cluster/**'] } },
      {
        extends: true,
        test: {
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          globalSetup: 'test/cluster/support/global-setup.ts',
        },
      },
    ],
  },
});
