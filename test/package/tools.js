// What these tests install with and from. npm keeps the real HOME here, for its cache and its registry settings.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { REPO, removeTree } from '../../scripts/sandbox.mjs';

export const npmEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name))),
  HOME: process.env.HOME_FOR_NPM,
};

export const execWith =
  (env) =>
  (cwd, program, ...args) =>
    execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
export const exec = execWith(npmEnv);

/** A program from the npm package of the same name, kept in .cache/. */
export function cachedProgram(name, version) {
  const prefix = path.join(REPO, '.cache', `${name}-${version}`);
  const program = path.join(prefix, 'node_modules/.bin', name);
  if (!fs.existsSync(program)) exec(REPO, 'npm', 'install', '--prefix', prefix, `${name}@${version}`);
  return fs.realpathSync(program);
}

/** The working tree as a fresh clone would have it. */
export function freshRepository(dir) {
  for (const file of exec(REPO, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0')) {
    if (file && fs.existsSync(path.join(REPO, file))) fs.cpSync(path.join(REPO, file), path.join(dir, file));
  }
  const commit = 'git init -q && git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm all';
  exec(dir, 'sh', '-c', commit);
  return dir;
}

/** What `npm pack` makes of an earlier commit, or of the working tree. */
export function packed(commit) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'cr-pack-'));
  try {
    if (commit) exec(REPO, 'sh', '-c', 'git archive "$0" | tar x -C "$1"', commit, dir);
    else freshRepository(dir);
    const name = exec(dir, 'npm', 'pack', '--silent').trim();
    return { name, bytes: fs.readFileSync(path.join(dir, name)) };
  } finally {
    removeTree(dir);
  }
}
