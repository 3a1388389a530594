// Bundles src/ into dist/, first installing the dependencies if they are missing.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { installMissing, undoLinkToClone } from './prepare.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const packageJson = JSON.parse(fs.readFileSync('package.json', 'utf8'));
installMissing(packageJson);
undoLinkToClone(packageJson);

const ENTRY = path.resolve('src/main.ts');
const HOST = path.resolve('src/run/host/main.ts');

// Start-up time goes on opening files, parsing code and loading Node's own modules, so each path through cr gets its
// code in a few files, and no more than it needs. The paths are the `import()` calls of the entry, wherever they lead.
let branches;
function branchOf(id, graph) {
  const needsOf = (first) => {
    const needs = new Set([first]);
    for (const module of needs) for (const next of graph.getModuleInfo(module)?.importedIds ?? []) needs.add(next);
    return needs;
  };
  // An import that another one needs anyway is no path of its own.
  branches ??= graph
    .getModuleInfo(ENTRY)
    .dynamicallyImportedIds.map(needsOf)
    .filter((needs, _, all) => !all.some((other) => other !== needs && other.has([...needs][0])));
  const users = branches.flatMap((needs, index) => (needs.has(id) ? [index] : []));
  return users.length > 0 ? `start-${users.join('')}` : null;
}
const CHUNKS = [
  { name: branchOf, debugName: 'start', includeDependenciesRecursively: false, priority: 1 },
  { name: 'store', test: /src.(store|snapshot.save)\b/ },
];

// These load when they are first used.
const LAZY_MODULES = ['node:child_process', 'node:crypto', 'node:tty', 'node:v8', 'node:zlib', 'zstd-codec'];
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

// A host lives for hours, and an upgrade meanwhile would remove the chunks that it had not yet loaded. So it is one file.
const hostApart = {
  name: 'host apart',
  resolveId: (id) => (id === './host.cjs' ? { id, external: true } : null),
  load: (id) => (id === HOST ? "export const { runHost } = require('./host.cjs');" : null),
};

const { build } = await import('rolldown');
const bundle = ({ plugins = [], output, ...options }) =>
  build({
    platform: 'node',
    external: Object.keys(packageJson.dependencies).filter((name) => ![...BUNDLED, ...LAZY_MODULES].includes(name)),
    plugins: [shims, ...plugins],
    transform: { target: 'node20' },
    ...options,
    output: {
      dir: 'dist',
      // CommonJS starts faster than modules do.
      format: 'cjs',
      entryFileNames: '[name].cjs',
      minify: true,
      // Read only under CR_DEBUG.
      sourcemap: true,
      sourcemapExcludeSources: true,
      ...output,
    },
  });

await bundle({
  input: { cr: ENTRY },
  preserveEntrySignatures: false,
  plugins: [hostApart],
  output: {
    cleanDir: true,
    chunkFileNames: '[name]-[hash].cjs',
    // From Node 22.8, compiled code is kept beside the bundle if that folder can be written.
    intro: ({ isEntry }) => (isEntry ? "require('node:module').enableCompileCache?.(__dirname + '/compiled');" : ''),
    codeSplitting: { groups: CHUNKS },
  },
});
await bundle({ input: { host: HOST }, output: { codeSplitting: false } });
fs.chmodSync('dist/cr.cjs', 0o755);
