// The box without vitest, which a script such as the soak cannot import.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CR, IS_WINDOWS, makeSandbox, PLATFORM, REPO, removeTree } from '../../scripts/sandbox.mjs';
import { ProcessTree } from './processes.js';
import { writeTree } from './tree.js';
import { runShared } from './warm/shared.js';

export { PLATFORM };

export const ID = '11111111-2222-4333-8444-555555555555';
export const OTHER_ID = '1111aaaa-2222-4333-8444-666666666666';

export async function until(condition, what = String(condition), timeout = 60_000) {
  for (const end = performance.now() + timeout; performance.now() < end; ) {
    const start = performance.now();
    const value = await condition();
    if (value) return value;
    // A condition that starts a process would otherwise take a whole core from what it is waiting for.
    await sleep(25 + Math.min(performance.now() - start, 250));
  }
  throw new Error(`timed out waiting for ${typeof what === 'function' ? await what() : what}`);
}

/** Runs real processes in a sandbox. */
export class Box {
  constructor(options) {
    Object.assign(this, makeSandbox(options));
    this.session = this.homeOf(ID);
    this.sessionStore = path.join(this.store, 'sessions', ID);
    this.children = [];
    this.tree = new ProcessTree(this.home);
  }

  start(program, args, { env, input, cwd = this.project, ...options } = {}) {
    const NODE_OPTIONS = [this.env.NODE_OPTIONS, env?.NODE_OPTIONS].filter(Boolean).join(' ') || undefined;
    const settings = { cwd, env: { ...this.env, ...env, NODE_OPTIONS }, detached: !IS_WINDOWS, ...this.user };
    const child = spawn(program, args, { ...settings, ...options });
    this.children.push(child);
    this.tree.add(child);
    const output = { stdout: [], stderr: [] };
    for (const name of ['stdout', 'stderr']) child[name]?.on('data', (data) => output[name].push(data));
    child.stdin?.on('error', () => {}).end(input);
    child.text = () => Buffer.concat(output.stdout).toString();
    child.done = new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (code, signal) => {
        resolve({
          code,
          signal,
          stdout: child.text(),
          bytes: Buffer.concat(output.stdout),
          stderr: Buffer.concat(output.stderr).toString(),
        });
      });
    });
    return child;
  }

  startCr(args, options) {
    if (IS_WINDOWS) return this.start(process.execPath, [CR, ...args], options);
    return this.start(path.join(this.bin, 'cr'), args, options);
  }

  /** The last argument may be options for `start`. */
  cr(...args) {
    const options = typeof args.at(-1) === 'object' ? args.pop() : {};
    return this.startCr(args, options).done;
  }

  /** As `cr`, for its own commands, at a quarter of the cost where the box needs no process of its own. */
  warmCr(...args) {
    const isPlain = !IS_WINDOWS && !this.env.NODE_OPTIONS && this.runsBuiltCr();
    return isPlain ? runShared(args, { cwd: this.project, env: this.env }) : this.cr(...args);
  }

  runsBuiltCr() {
    return fs.realpathSync(path.join(this.bin, 'cr')) === CR;
  }

  async json(...args) {
    const { stdout, stderr } = await this.warmCr(...args, '--json');
    if (!stdout) throw new Error(`no JSON, and on stderr: ${stderr}`);
    return JSON.parse(stdout);
  }

  sh(script, options) {
    return this.start('/bin/sh', ['-c', script], options).done;
  }

  /** Runs the stand-in claude through cr, with `script` as its agent. */
  agent(script, args = [], { env, ...options } = {}) {
    return this.startCr(args, { env: { STAND_IN_ID: ID, STAND_IN_SCRIPT: script, ...env }, ...options });
  }

  /** An agent that runs `script` and then works on until `stop()`. */
  async liveAgent(script, args, options) {
    const stopFile = path.join(this.home, `stop-${this.children.length}`);
    const child = this.agent(
      `${script}\necho "READY $PPID"; while [ ! -e ${stopFile} ]; do sleep 0.1; done`,
      args,
      options,
    );
    child.claudePid = Number(await until(() => /READY (\d+)/.exec(child.text())?.[1]));
    child.stop = () => fs.writeFileSync(stopFile, '') ?? child.done;
    return child;
  }

  /** Writes files into a session's folder and saves them. */
  async saved(tree, id = ID) {
    writeTree(this.homeOf(id), tree);
    const result = await this.warmCr('save', id);
    if (result.code !== 0) throw new Error(result.stderr);
  }

  async stored(file, id = ID) {
    const { code, stdout } = await this.warmCr('snapshots', 'cat', id, file);
    return code === 0 ? stdout : undefined;
  }

  transcript(rows, id = ID) {
    const file = path.join(this.home, '.claude/projects', path.basename(path.dirname(this.session)), `${id}.jsonl`);
    writeTree(path.dirname(file), {
      [path.basename(file)]: rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`).join(''),
    });
    return file;
  }

  configure(settings) {
    writeTree(path.dirname(this.configFile), {
      'config.json': settings.constructor === Object ? JSON.stringify(settings) : settings,
    });
  }

  /** Replaces claude with a shell script. */
  claudeIs(script) {
    fs.rmSync(path.join(this.bin, 'claude'));
    fs.writeFileSync(path.join(this.bin, 'claude'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /** Empty for a file that does not exist. */
  read(...parts) {
    const file = path.resolve(this.home, ...parts);
    return fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '';
  }

  told() {
    return this.read('.claude/told-to-the-model');
  }

  wipe() {
    removeTree(this.root);
  }

  copyOfCr() {
    for (const part of ['dist', 'node_modules/zstd-codec', 'node_modules/jsonc-parser'])
      fs.cpSync(path.join(REPO, part), path.join(this.dir, part), { recursive: true });
    return path.join(this.dir, 'dist/cr.cjs');
  }

  /** From now on, runs everything as an ordinary user, with a copy of cr that this user can read. */
  dropRoot() {
    if (process.getuid() !== 0) return;
    for (const name of ['cr', 'node']) fs.rmSync(path.join(this.bin, name));
    fs.symlinkSync(this.copyOfCr(), path.join(this.bin, 'cr'));
    fs.copyFileSync(process.execPath, path.join(this.bin, 'node'));
    const [, preload] = /"(.*)"/.exec(this.env.NODE_OPTIONS) ?? [];
    if (preload) {
      fs.copyFileSync(preload, path.join(this.dir, 'preload.cjs'));
      this.env.NODE_OPTIONS = `--require "${this.dir}/preload.cjs"`;
    }
    this.user = { uid: 65534, gid: 65534 };
    for (const dir of [this.dir, this.home, this.tmp, this.project]) fs.chownSync(dir, 65534, 65534);
    this.root = path.join(this.tmp, 'claude-65534');
    this.session = this.homeOf(ID, this.project, this.root);
  }

  /** The processes that this box started, also those that detached. */
  processes() {
    return this.tree.list();
  }

  /** As a power cut would: all are stopped first, so that none can react to the end of another. */
  async killAll() {
    await until(() => {
      const processes = this.processes();
      for (const signal of ['SIGSTOP', 'SIGKILL']) {
        for (const { pid } of processes) {
          try {
            process.kill(pid, signal);
          } catch {}
        }
      }
      return processes.length === 0;
    });
    for (const child of this.children) child.kill('SIGKILL');
  }

  async remove() {
    await this.killAll();
    removeTree(this.dir);
  }
}
