// Bundles src/ into dist/, first installing the dependencies if they are missing.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { installMissing, undoLinkToClone } from './prepare.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const packageJson = JSON.parse(fs.readFileSync('package.json', 'utf8'));
installMissing(packageJson);
undoLinkToClone(packageJson);

// Start-up time goes on parsing code and on loading Node's own modules, so each path through cr gets only its own.
const CHUNKS = {
  launch: /src.cli.commands.claude\.ts/,
  hook: /src.(cli.commands.on-hook|run.(enter-session|calm))\.ts/,
  save: /src.run.(checkpoints.session-saver|exit-report)\.ts/,
  program: /src.cli.(program|commands.save)\.ts/,
  restore: /src.cli.commands.restore\.ts/,
};
const LAZY_MODULES = ['node:child_process', 'node:crypto', 'node:tty', 'node:v8', 'node:vm', 'node:zlib', 'zstd-codec'];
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
  external: Object.keys(packageJson.dependencies).filter((name) => ![...BUNDLED, ...LAZY_MODULES].includes(name)),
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
    // From Node 22.8, compiled code is kept beside the bundle if that folder can be written.
    intro: ({ isEntry }) => (isEntry ? "require('node:module').enableCompileCache?.(__dirname + '/compiled');" : ''),
    codeSplitting: {
      groups: Object.entries(CHUNKS).map(([name, test], index) => ({ name, test, priority: 100 - index })),
    },
  },
});
fs.chmodSync('dist/cr.cjs', 0o755);
