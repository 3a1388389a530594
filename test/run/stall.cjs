// Preloaded into every Node process. While ~/stalled names a folder, a file call beneath it blocks, as on a dead share.
const fs = require('node:fs');

const { existsSync, readFileSync } = fs;
const FLAG = `${process.env.HOME}/stalled`;

function isStalled(file) {
  try {
    const folder = existsSync(FLAG) && readFileSync(FLAG, 'utf8');
    return folder && String(file).startsWith(folder);
  } catch {
    return false;
  }
}

const blocking = (real) =>
  function (file, ...rest) {
    while (file !== FLAG && typeof file !== 'number' && isStalled(file))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    return real.call(this, file, ...rest);
  };

const { native } = fs.realpathSync;
for (const name of ['access', 'exists', 'lstat', 'mkdir', 'open', 'readdir', 'realpath', 'stat', 'statfs'])
  fs[`${name}Sync`] = blocking(fs[`${name}Sync`]);
fs.realpathSync.native = blocking(native);
