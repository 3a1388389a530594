// Bundles src/ into dist/, first installing the dependencies if they are missing.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { dependencies, devDependencies } = JSON.parse(fs.readFileSync('package.json', 'utf8'));

if (Object.keys({ ...dependencies, ...devDependencies }).some((name) => !fs.existsSync(`node_modules/${name}`))) {
  // During `npm install -g`, npm passes its own settings down, and they would make this install global too.
  const isPassedDown = (name) => /^npm_config_(global|location|prefix|global_prefix|dry_run)$/i.test(name);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isPassedDown(name)));
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { env, stdio: ['ignore', 2, 2] });
}

const { build } = await import('esbuild');
await build({
  entryPoints: ['src/main.ts'],
  outfile: 'dist/cr.cjs',
  bundle: true,
  platform: 'node',
  // CommonJS starts faster than a module does.
  format: 'cjs',
  target: 'node20',
  // These two are needed by most runs. The others are loaded from node_modules when a command wants them.
  external: Object.keys(dependencies).filter((name) => !['commander', 'env-paths'].includes(name)),
  logLevel: 'warning',
});
fs.chmodSync('dist/cr.cjs', 0o755);
