import { fileURLToPath } from 'node:url';

/** Runs `cr save --all --free`, and `script` at one of its steps. `$S` is the scratchpad. */
export async function freeWith(box, at, script) {
  const env = {
    NODE_OPTIONS: `--require "${fileURLToPath(new URL('interfere.cjs', import.meta.url))}"`,
    INTERFERE_ROOT: box.root,
    INTERFERE_AT: String(at),
    INTERFERE_SCRIPT: script,
    S: `${box.session}/scratchpad`,
  };
  const result = await box.cr('save', '--all', '--free', { env });
  return { ...result, hasInterfered: result.stderr.includes('INTERFERED') };
}
