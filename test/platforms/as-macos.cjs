// Preloaded into every Node process of a sandbox. In cr alone, it stands in for what macOS does differently.
const fs = require('node:fs');
const path = require('node:path');

if (/(^|\/)cr(\.cjs)?$/.test(process.argv[1] ?? '')) {
  Object.defineProperty(process, 'platform', { value: 'darwin' });

  const withoutProc = (file) => (/^\/proc(\/|$)/.test(String(file)) ? '/no/such/file' : file);
  for (const name of ['exists', 'lstat', 'open', 'opendir', 'readdir', 'readFile', 'readlink', 'stat']) {
    const real = fs[`${name}Sync`];
    fs[`${name}Sync`] = (file, ...rest) => real(withoutProc(file), ...rest);
  }

  // There, realpath gives each name as the disk spells it.
  const fold = (name) => name.toLowerCase().normalize('NFC');
  const spelled = (file) => {
    const [parent, name] = [path.dirname(file), path.basename(file)];
    if (parent === file) return file;
    const names = fs.readdirSync(parent);
    return path.join(
      spelled(parent),
      names.includes(name) ? name : (names.find((other) => fold(other) === fold(name)) ?? name),
    );
  };
  const realPath = fs.realpathSync.native;
  fs.realpathSync.native = (file, options) => (options ? realPath(file, options) : spelled(realPath(file)));
}
