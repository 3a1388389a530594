import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { REPO } from '../../scripts/sandbox.mjs';
import { ID, test } from '../helpers/box.js';

// npm keeps the real HOME, for its cache and its registry settings. The installed cr runs in the sandbox.
const npmEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name))),
  HOME: process.env.HOME_FOR_NPM,
};
const execWith =
  (env) =>
  (cwd, program, ...args) =>
    execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
const exec = execWith(npmEnv);

/** The oldest Node that the README names. */
function oldestNode() {
  const version = JSON.parse(fs.readFileSync(path.join(REPO, 'package.json'))).engines.node.replace('>=', '');
  const prefix = path.join(REPO, '.cache', `node-${version}`);
  const node = path.join(prefix, 'node_modules/node/bin/node');
  if (!fs.existsSync(node)) exec(REPO, 'npm', 'install', '--prefix', prefix, `node@${version}.0`);
  expect(exec(REPO, node, '--version')).toBe(`v${version}.0\n`);
  return node;
}

/** The working tree as a fresh clone would have it. */
function freshRepository(dir) {
  for (const file of exec(REPO, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0')) {
    if (file && fs.existsSync(path.join(REPO, file))) fs.cpSync(path.join(REPO, file), path.join(dir, file));
  }
  exec(
    dir,
    'sh',
    '-c',
    'git init -q && git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm all',
  );
  return dir;
}

test.for([
  ["npm pack's tarball", (dir) => path.join(dir, exec(dir, 'npm', 'pack', '--silent').trim()), () => process.execPath],
  ['a git URL, on the oldest Node', (dir) => `git+file://${dir}`, oldestNode],
])('installed from %s, it saves and restores', async ([, sourceFrom, findNode], { box }) => {
  const [clone, prefix] = [freshRepository(path.join(box.dir, 'clone')), path.join(box.dir, 'prefix')];
  const node = findNode();
  const onThatNode = execWith({ ...npmEnv, PATH: `${path.dirname(node)}:${npmEnv.PATH}` });
  onThatNode(box.dir, 'npm', 'install', '-g', '--prefix', prefix, sourceFrom(clone));
  fs.rmSync(clone, { recursive: true });
  for (const [name, target] of Object.entries({ node, cr: path.join(prefix, 'bin/cr') })) {
    fs.rmSync(path.join(box.bin, name));
    fs.symlinkSync(target, path.join(box.bin, name));
  }

  await box.agent('echo data > "$SCRATCH/a.txt"').done;
  box.wipe();
  expect(await box.agent('cat "$SCRATCH/a.txt"', ['-p', 'x', '--resume', ID]).done).toMatchObject({
    stdout: 'data\n',
    stderr: '',
  });
  // These load the dependencies that are not in the bundle.
  box.configure('{ "exclude": ["x"], }');
  const rest = "cr snapshots export latest -o - | cr snapshots import - && cr snapshots find '*.txt' && cr setup hooks";
  expect(await box.sh(rest)).toMatchObject({ code: 0 });
});

test('the lock file names no registry', () => {
  expect(fs.readFileSync(path.join(REPO, 'package-lock.json'), 'utf8')).not.toContain('"resolved"');
});
