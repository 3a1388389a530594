// The commands that lose power, and what must hold afterwards. Each has its store, and any remote, in the folder `disk`.
import fs from 'node:fs';
import path from 'node:path';
import { decompress } from 'fzstd';
import { expect, onTestFinished } from 'vitest';
import { removeTree } from '../../scripts/sandbox.mjs';
import { ID } from '../helpers/box.js';
import { BoxClock } from '../helpers/box-clock.js';
import { cryptOver } from '../helpers/crypt.js';
import { prompt } from '../helpers/rows.js';
import { noise, readTree, writeTree } from '../helpers/tree.js';
import { WarmBox } from '../helpers/warm-box.js';
import { treeIn } from './simulated-disk.js';

const HOUR = 3_600_000;
const text = (seed) => noise(30, seed).toString('hex');
const version = (seed) => ({ 'scratchpad/kept': text('kept'), 'scratchpad/edited': text(seed) });
const [ONE, TWO, THREE] = [1, 2, 3].map(version);
/** It does not compress, so a pack shows it as it is. */
const SECRET = noise(20_000, 'secret');
const SECRET_PATH = 'scratchpad/token';

/** Keeps the secret out of a failure's message. */
const filesIn = (dir) =>
  Object.fromEntries(
    Object.entries(readTree(dir)).map(([name, text]) => [name, text === `${SECRET}` ? 'secret' : text]),
  );

class Machine extends WarmBox {
  constructor() {
    super();
    onTestFinished(() => this.remove());
    this.disk = path.join(this.home, 'disk');
    this.store = path.join(this.disk, 'store');
    this.env.CR_STORE = this.store;
    this.clock = new BoxClock(this);
    fs.mkdirSync(this.disk);
  }

  async work(tree) {
    writeTree(this.session, tree);
    this.clock.pass(HOUR);
    await this.must('save', ID);
  }

  /** What the store alone gives back, once it has been checked. */
  async stored() {
    const target = path.join(this.home, 'restored');
    removeTree(target);
    const { json, stderr } = await this.command(['snapshots', 'verify', '--json'], { env: { CR_REMOTE: '' } });
    expect(json?.ok, stderr).toBe(true);
    await this.command(['restore', ID, '--to', target], { env: { CR_REMOTE: '' } });
    return filesIn(target);
  }

  /** What a new machine would get from the remote. */
  async pulled() {
    removeTree(this.store);
    await this.command(['snapshots', 'pull', ID]);
    return this.stored();
  }

  /** The files that have its bytes, or the listings that have its name. */
  holdsSecret() {
    const holds = (name, bytes) =>
      name.endsWith('.list')
        ? Buffer.from(decompress(bytes)).includes(SECRET_PATH)
        : bytes.includes(SECRET.subarray(-64));
    const files = Object.entries(treeIn(this.disk));
    return files.filter(([name, bytes]) => holds(name, Buffer.from(bytes, 'base64'))).map(([name]) => name);
  }
}

export const newMachine = () => new Machine();

/** Checks the disk as it is after a cut, which also took the temp folder. */
export async function checkCut(box, { check }, { when, tree, isAcknowledged }) {
  box.wipe();
  await check(isAcknowledged).catch((error) => {
    const files = Object.entries(tree).map(([name, bytes]) => `  ${name} ${Buffer.from(bytes, 'base64').length}`);
    error.message += `\nafter a cut at ${when}, which left:\n${files.join('\n')}`;
    throw error;
  });
}

const expectEither = (files, before, after, isAcknowledged) =>
  expect(isAcknowledged ? [after] : [before, after]).toContainEqual(files);

const save = (before) => async (box) => {
  if (before) await box.work(before);
  writeTree(box.session, TWO);
  box.clock.pass(HOUR);
  return {
    args: ['save', ID],
    async check(isAcknowledged) {
      expectEither(await box.stored(), before ?? {}, TWO, isAcknowledged);
      await box.work(THREE);
      expect(await box.stored()).toEqual(THREE);
    },
  };
};

async function free(box) {
  await box.work(ONE);
  writeTree(box.session, TWO);
  box.clock.pass(HOUR);
  return {
    args: ['save', ID, '--free'],
    // To take the live file away is to say that the store has it.
    watches: path.join(box.session, 'scratchpad/edited'),
    check: async (isAcknowledged) => expectEither(await box.stored(), ONE, TWO, isAcknowledged),
  };
}

/** The first pack is mostly dead, and so is rewritten. The second is all dead. */
async function pruneAndRepack(box) {
  for (const tree of [{ ...ONE, 'scratchpad/edited': SECRET }, ONE, TWO]) await box.work(tree);
  const numbers = async () => (await box.must('snapshots', 'log', ID, '--json')).json.snapshots.map((s) => s.number);
  const [newest] = await numbers();
  return {
    args: ['snapshots', 'prune', '--older-than', '30min', '--yes'],
    async check(isAcknowledged) {
      expect(await box.stored()).toEqual(TWO);
      if (isAcknowledged) expect(await numbers()).toEqual([newest]);
    },
  };
}

const forget = (paths, after) => async (box) => {
  // The conversation's part keeps the first listing in use, so that it is among the last files to go.
  box.transcript([prompt('hello')]);
  for (const tree of [{ ...ONE, [SECRET_PATH]: SECRET }, TWO]) await box.work(tree);
  const before = filesIn(box.session);
  const args = ['snapshots', 'forget', ID, ...paths, '--yes'];
  expect(box.holdsSecret()).not.toEqual([]);
  box.wipe();
  return {
    args,
    async check(isAcknowledged) {
      expectEither(await box.stored(), before, after, isAcknowledged);
      if (!isAcknowledged) {
        await box.command(args);
        await box.must('snapshots', 'prune');
        expect(await box.stored()).toEqual(after);
      }
      expect(box.holdsSecret()).toEqual([]);
    },
  };
};

async function importing(box) {
  const other = newMachine();
  const archive = path.join(other.home, 'export.tar.zst');
  await box.work(ONE);
  other.clock.pass(2 * HOUR);
  await other.work(TWO);
  await other.must('snapshots', 'export', ID, '-o', archive);
  box.clock.pass(3 * HOUR);
  box.wipe();
  const args = ['snapshots', 'import', archive];
  return {
    args,
    async check(isAcknowledged) {
      expectEither(await box.stored(), ONE, TWO, isAcknowledged);
      await box.must(...args);
      expect(await box.stored()).toEqual(TWO);
    },
  };
}

async function pull(box) {
  const other = newMachine();
  box.env.CR_REMOTE = other.env.CR_REMOTE = other.project;
  const publish = async (tree) => {
    await other.work(tree);
    await other.must('snapshots', 'push', ID);
  };
  const args = ['snapshots', 'pull', ID];
  await publish(ONE);
  await box.must(...args);
  await publish(TWO);
  return {
    args,
    meanwhile: () => publish(THREE),
    async check(isAcknowledged) {
      expectEither(await box.stored(), ONE, TWO, isAcknowledged);
      // What a pull brought must not pass for this machine's own work.
      expect((await box.command([...args, '--json'])).json?.sessions[0].outcome).toBe('pulled');
      expect(await box.stored()).toEqual(THREE);
    },
  };
}

/** `settingsFor` gives the variables that make a folder the remote. */
async function push(box, settingsFor = (CR_REMOTE) => ({ CR_REMOTE })) {
  const other = newMachine();
  const folder = path.join(box.disk, 'remote');
  fs.mkdirSync(folder);
  for (const { env } of [box, other]) Object.assign(env, settingsFor(folder));
  const args = ['snapshots', 'push', ID];
  await box.work(ONE);
  await box.must(...args);
  await box.work(TWO);
  return {
    args,
    async check(isAcknowledged) {
      expectEither(await other.pulled(), ONE, TWO, isAcknowledged);
      if (isAcknowledged) return;
      await box.must(...args);
      expect(await other.pulled(), 'after the next push').toEqual(TWO);
    },
  };
}

/** Each prepares a machine, and returns the command's `args` and a `check(isAcknowledged)` of what a cut has left. */
export const LOCAL = {
  'a first save': save(),
  'a later save': save(ONE),
  '--free': free,
  'a prune that repacks': pruneAndRepack,
  'forgetting a path': forget(['token'], TWO),
  'forgetting a session': forget([], {}),
  'an import': importing,
};
export const REMOTE = { 'a pull': pull, 'a push': push };
export const encryptedPush = (box) => push(box, cryptOver);
