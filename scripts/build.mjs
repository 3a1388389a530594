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

// Start-up time goes on parsing code and on loading Node's own modules, so each path through cr gets only its own.
const CHUNKS = {
  launch: /src.cli.claude\.ts/,
  hook: /src.(cli.on-hook|wrapper.(arrive|calm))\.ts/,
  save: /src.wrapper.(keeper|summary)\.ts/,
  program: /src.cli.(program|save)\.ts/,
  restore: /src.cli.restore\.ts/,
};
const LAZY_MODULES = [
  'node:child_process',
  'node:crypto',
  'node:tty',
  'node:v8',
  'node:vm',

  'node:zlib',
  'zstd-codec',
];
// Importing these as modules would copy all their properties, once for each chunk.
const PLAIN_MODULES = ['node:fs', 'node:os', 'node:path'];
const BUNDLED = ['commander', 'env-paths'];

const SHIMS = new Map([
  ...PLAIN_MODULES.map((id) => [`\0${id}`, `export default require('${id}');`]),
  ...LAZY_MODULES.map((id) => [
    `\0${id}`,
    `let real; module.exports = new Proxy({}, { get: (_, key) => key !== '__esModule' && (real ??= require('${id}'))[key] });`,
  ]),
]);
const shims = {
  name: 'shims',
  resolveId(id, importer, { kind }) {
    if (!SHIMS.has(`\0${id}`)) return null;
    const isReal = SHIMS.has(importer) || (kind === 'require-call' && PLAIN_MODULES.includes(id));
    return isReal ? { id, external: true } : `\0${id}`;
  },
  load: (id) => SHIMS.get(id),
};

const { build } = await import('rolldown');
await build({
  input: { cr: 'src/main.ts' },
  platform: 'node',
  external: Object.keys(dependencies).filter((name) => ![...BUNDLED, ...LAZY_MODULES].includes(name)),
  plugins: [shims],
  transform: { target: 'node20' },
  output: {
    dir: 'dist',
    cleanDir: true,
    // CommonJS starts faster than modules do.
    format: 'cjs',
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash].cjs',
    minify: true,
    codeSplitting: {
      groups: Object.entries(CHUNKS).map(([name, test], index) => ({ name, test, priority: 100 - index })),
    },
  },
});
fs.chmodSync('dist/cr.cjs', 0o755);
