// Preloaded into cr. It numbers the calls that change the temp folder, and runs a shell script just before one of them.
// INTERFERE_AT is that number, or the end of the path that the call is about. The script's $PPID is cr.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');

const { INTERFERE_ROOT, INTERFERE_AT, INTERFERE_SCRIPT } = process.env;
let calls = 0;
let isDone = false;

for (const name of ['renameSync', 'unlinkSync', 'rmdirSync', 'linkSync']) {
  const real = fs[name];
  fs[name] = (file, ...rest) => {
    const isTurn =
      String(file).startsWith(INTERFERE_ROOT) &&
      (++calls === Number(INTERFERE_AT) || String(file).endsWith(`/${INTERFERE_AT}`));
    if (isTurn && !isDone) {
      isDone = true;
      fs.writeSync(2, 'INTERFERED\n');
      spawnSync('sh', ['-c', INTERFERE_SCRIPT], { env: { ...process.env, NODE_OPTIONS: '' }, stdio: 'ignore' });
    }
    return real(file, ...rest);
  };
}
