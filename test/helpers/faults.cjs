// Preloaded into cr. It numbers the calls that change the store, and can trace them, or kill or fail at one of them.
const fs = require('node:fs');
const path = require('node:path');

const { CR_STORE, FAULT, FAULT_AT, FAULT_TRACE, FAULT_UNDER = CR_STORE, PEAK_FILE } = process.env;
const real = { ...fs };
const files = new Map();
const trace = [];
let calls = 0;

const failure = (code) => Object.assign(new Error(`${code}: injected, write`), { code });

function intercept(name, label, fileOf) {
  fs[name] = (...args) => {
    const file = fileOf(...args);
    if (file && String(file).startsWith(FAULT_UNDER)) {
      trace.push(`${label} ${path.extname(String(file)) || 'folder'}`);
      if (FAULT === 'no-links' && label === 'link') throw failure('EPERM');
      const isFailing = ++calls >= Number(FAULT_AT);
      if (isFailing && label === 'write' && calls === Number(FAULT_AT))
        real.writeSync(args[0], Buffer.from(args[1]).subarray(0, 5));
      if (isFailing && FAULT === 'kill') process.kill(process.pid, 'SIGKILL');
      if (isFailing && FAULT === 'full' && label !== 'unlink') throw failure('ENOSPC');
    }
    const result = real[name](...args);
    if (name === 'openSync') files.set(result, args[0]);
    return result;
  };
}

intercept('openSync', 'create', (file, flags) => /w/.test(flags) && file);
intercept('mkdirSync', 'mkdir', (dir) => !real.existsSync(dir) && dir);
intercept('writeSync', 'write', (fd) => files.get(fd));
intercept('writeFileSync', 'write', (fd) => files.get(fd));
for (const name of ['fsyncSync', 'fsync']) intercept(name, 'fsync', (fd) => files.get(fd));
intercept('renameSync', 'rename', (_, to) => to);
intercept('linkSync', 'link', (_, to) => to);
for (const name of ['unlinkSync', 'rmSync', 'rmdirSync']) intercept(name, 'unlink', (file) => file);

process.on('exit', () => {
  if (FAULT_TRACE) real.writeFileSync(FAULT_TRACE, trace.join('\n'));
  if (PEAK_FILE) real.writeFileSync(PEAK_FILE, String(peakKiB()));
});

/** On Linux, `maxRSS` also counts the parent that this process was forked from. */
function peakKiB() {
  if (!real.existsSync('/proc/self/status')) return process.resourceUsage().maxRSS;
  return /VmHWM:\s*(\d+)/.exec(real.readFileSync('/proc/self/status', 'utf8'))[1];
}
