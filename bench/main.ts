// `npm run bench -- NAME [OPTIONS]` runs bench/NAME.ts. NAME defaults to `controller`.
// It builds first, unless TIPHYS_DIST is set to a build directory.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import path from 'node:path';

const benchmarkNames = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith('.ts') && file !== path.basename(import.meta.filename))
  .map((file) => path.basename(file, '.ts'));
const [name = 'controller'] = benchmarkNames.includes(process.argv[2] ?? '') ? process.argv.splice(2, 1) : [];

if (process.argv.includes('--help')) console.log(`Benchmarks: ${benchmarkNames.join(', ')}\n`);
else if (!process.env.TIPHYS_DIST) execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
process.env.CLUSTER_NAME ??= 'bench';
await import(`./${name}.ts`);
