// Readies the folder for a build, whether it is a fresh clone or npm's own copy during an install.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const isInstalled = (name) => fs.existsSync(`node_modules/${name}`);

function npm(command) {
  // During `npm install -g`, npm passes its own settings down, and they would make this install global too.
  const isPassedDown = (name) => /^npm_config_(global|location|prefix|global_prefix|dry_run)$/i.test(name);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isPassedDown(name)));
  execSync(`npm ${command} --include=dev --ignore-scripts --no-audit --no-fund`, { env, stdio: ['ignore', 2, 2] });
}

export function installMissing({ dependencies, devDependencies }) {
  if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) npm('ci');
  installBundlerBinary();
}

/** The bundler's native half is an optional package that asks for Node 20.19. It works on 20.12, but npm leaves it out. */
function installBundlerBinary() {
  const { packages } = JSON.parse(fs.readFileSync('package-lock.json', 'utf8'));
  const fitting = Object.entries(packages)
    .filter(
      ([dir, { os, cpu }]) =>
        dir.includes('@rolldown/') && os?.includes(process.platform) && cpu?.includes(process.arch),
    )
    .map(([dir, locked]) => ({ name: dir.replace('node_modules/', ''), ...locked }));
  if (fitting.length === 0 || fitting.some(({ name }) => isInstalled(name))) return;
  const ownLibc = process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl';
  const { name, version } = fitting.find(({ libc }) => libc?.includes(ownLibc)) ?? fitting[0];
  npm(`install --no-save ${name}@${version}`);
}

/**
 * For `npm install -g <git URL>`, npm by mistake links the package's folder to a temporary clone, unpacks through that
 * link, and deletes the clone. This puts a real folder back. Dependencies that npm had already unpacked there are
 * lost, which is why package.json bundles them.
 */
export function undoLinkToClone({ name }) {
  const { npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: isMakingTheLink } = process.env;
  if (!prefix || isMakingTheLink || !path.basename(process.cwd()).startsWith('git-clone')) return;
  const link = path.join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', name);
  if (!fs.existsSync(link) || fs.realpathSync(link) !== fs.realpathSync('.')) return;
  fs.unlinkSync(link);
  fs.mkdirSync(link);
}
