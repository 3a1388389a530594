// The real loop over real time. Nothing here is timed: each test waits for what must happen in the end, or first.

import fs from 'node:fs';
import { describe } from 'vitest';
import { openNewest } from '../../../src/store/history.ts';
import { readHead, readManifests } from '../../../src/store/manifest.ts';
import { ID, test, until } from '../../helpers/box.js';
import { storeOf } from '../../helpers/store.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const manifestOf = (box) => readHead(storeOf(box)).manifest;
const TREE = Object.fromEntries(Array.from({ length: 2500 }, (_, i) => [`scratchpad/deps/p${i % 50}/f${i}`, `${i}`]));

const SLOW_CLOCK = 'const now = performance.now.bind(performance); performance.now = () => 1e9 + now() / 4;';

/** Options for a run in which `code` is loaded first. */
function preloading(box, code) {
  writeTree(box.home, { 'preload.cjs': `const fs = require('node:fs'); ${code}` });
  return { env: { NODE_OPTIONS: `--require "${box.home}/preload.cjs"` } };
}

/** A file is back a moment before the restore removes its staging folder. */
async function treeAfterRestore(box) {
  await until(() => !fs.readdirSync(box.session).some((name) => name.startsWith('.cr-restoring-')));
  return readTree(box.session);
}

describe.concurrent('work at risk', () => {
  test('small files are saved while a huge one is being read, and a shutdown does not wait for it', async ({
    box,
    expect,
  }) => {
    box.configure({ maxFileSize: '1TB', maxSessionSize: '1TB' });
    const agent = await box.liveAgent('true');
    writeTree(box.session, { 'scratchpad/huge': '' });
    fs.truncateSync(`${box.session}/scratchpad/huge`, 500e9);
    for (const note of ['one', 'two']) {
      writeTree(box.session, { 'scratchpad/note': note });
      await until(async () => (await box.stored('note')) === note);
    }
    expect(manifestOf(box).pending).toEqual(['scratchpad/huge']);
    writeTree(box.session, { 'scratchpad/note': 'last' });
    agent.kill('SIGTERM');
    expect((await agent.done).stderr).toContain('scratchpad/huge: the save was stopped');
    expect(await box.stored('note')).toBe('last');
  });

  test.for([
    ['there, and no scan falls due', SLOW_CLOCK],
    ['out of watches', "fs.watch = () => { throw Object.assign(new Error('limit'), { code: 'ENOSPC' }); };"],
    [
      'lost without a word',
      'fs.watch = () => ({ on() { return this; }, close() {} }); const now = performance.now.bind(performance); performance.now = () => 5 * now();',
    ],
  ])('a change deep in a large tree is saved when events are %s', async ([, code], { box, expect }) => {
    writeTree(box.session, TREE);
    await box.liveAgent('true', [], preloading(box, code));
    await until(() => manifestOf(box)?.files === 2500 && !manifestOf(box).pending);
    writeTree(box.session, { 'scratchpad/deps/p7/new/deep': 'deep', 'scratchpad/deps/p8': null });
    await until(() => manifestOf(box).files === 2451);
    expect(await box.stored('new/deep')).toBe('deep');
    await until(async () => (await openNewest(storeOf(box))).entries.every(({ writing }) => !writing));
  });

  test('a busy file in one tree does not keep a new tree waiting, and what is moved in is never missing', async ({
    box,
    expect,
  }) => {
    writeTree(box.session, { ...TREE, 'scratchpad/results/a': 'a', 'scratchpad/deps/log': '' });
    writeTree(box.home, TREE);
    const busy = `while :; do echo line >> "$SCRATCH/deps/log"; sleep 0.1; done &`;
    // On this clock no scan falls due by itself.
    await box.liveAgent(busy, [], preloading(box, SLOW_CLOCK));
    await until(() => manifestOf(box)?.files === 2502 && !manifestOf(box).pending);
    const { number } = manifestOf(box);
    // The log has just been saved, so the quick pass comes before the tree's next turn.
    await until(() => manifestOf(box).number > number);
    fs.renameSync(`${box.session}/scratchpad/results`, `${box.session}/scratchpad/deps/results`);
    await until(async () => (await box.stored('deps/results/a')) && manifestOf(box).files === 2502);
    fs.renameSync(`${box.home}/scratchpad/deps`, `${box.session}/scratchpad/more`);
    await until(() => manifestOf(box).files === 5002);
    expect(readManifests(storeOf(box)).filter((later) => later.number > number && later.files < 2502)).toEqual([]);
  });

  test('what is moved out of a tree is never missing, small or large', async ({ box, expect }) => {
    writeTree(box.session, { ...TREE, 'scratchpad/deps/large': Buffer.alloc(20e6) });
    await box.liveAgent('true');
    const settled = async (path) => {
      const { manifest, entries } = await openNewest(storeOf(box));
      return manifest?.files === 2501 && !manifest.pending && entries.some((entry) => entry.path === path) && manifest;
    };
    const { number } = await until(() => settled('scratchpad/deps/large'));
    for (const [name, path] of [
      ['p1', 'p1/f1'],
      ['large', 'large'],
    ]) {
      fs.renameSync(`${box.session}/scratchpad/deps/${name}`, `${box.session}/scratchpad/${name}`);
      await until(() => settled(`scratchpad/${path}`));
    }
    expect(readManifests(storeOf(box)).filter((later) => later.number > number && later.files < 2501)).toEqual([]);
  });

  test('more events than can be followed lead to a scan, and a tree that moves is never missing from a snapshot', async ({
    box,
    expect,
  }) => {
    writeTree(box.session, TREE);
    await box.liveAgent('true');
    await until(() => manifestOf(box)?.files === 2500 && !manifestOf(box).pending);
    writeTree(box.session, Object.fromEntries(Object.keys(TREE).map((name) => [`${name}.copy`, ''])));
    await until(() => manifestOf(box).files === 5000);
    const { number } = manifestOf(box);
    fs.renameSync(`${box.session}/scratchpad/deps`, `${box.session}/scratchpad/moved`);
    await until(async () => (await box.stored('scratchpad/moved/p0/f0')) && manifestOf(box).files === 5000);
    expect(readManifests(storeOf(box)).filter((later) => later.number > number && later.files < 5000)).toEqual([]);
  });
});

describe.concurrent('promise 3, under the real loop', () => {
  test('a partial wipe is healed once it is quiet, and a deletion is not', async ({ box, expect }) => {
    await box.liveAgent('cd "$SCRATCH"; for f in a b c; do echo $f > $f; done');
    await until(() => box.stored('c'));
    writeTree(box.session, { 'scratchpad/c': null });
    await until(() => manifestOf(box).files === 2 && Date.now() - manifestOf(box).homes[0].doubt.latest > 11_000);
    writeTree(box.session, { '.cr-marker': null, 'scratchpad/b': null });
    await until(() => box.read(box.session, 'scratchpad/b'));
    expect(await treeAfterRestore(box)).toEqual({ 'scratchpad/a': 'a\n', 'scratchpad/b': 'b\n' });
  });

  test('promise 3: a prompt that comes before the next pass heals a large tree too', async ({ box, expect }) => {
    await box.saved(TREE);
    // On this clock, passes are far apart.
    const agent = await box.liveAgent('true', ['-p', 'x', '-r', ID], preloading(box, SLOW_CLOCK));
    await until(() => manifestOf(box).about.lastRun === 'open');
    writeTree(box.session, { '.cr-marker': null, 'scratchpad/deps/p7': null });
    process.kill(agent.claudePid, 'SIGUSR2');
    await until(() => /50 files came back/.test(box.told()));
    expect(readTree(box.session)).toEqual(TREE);
  });

  test('a slow sweep through a large tree that takes the marker last is healed whole, though the clock steps back', async ({
    box,
    expect,
  }) => {
    const files = { ...TREE, 'scratchpad/a': 'a' };
    const clock =
      'const { now } = Date; Date.now = () => now() - (fs.existsSync(process.env.HOME + "/step") ? 36e5 : 0);';
    await box.liveAgent('true', [], preloading(box, clock));
    writeTree(box.session, files);
    await until(() => manifestOf(box)?.files === 2501 && !manifestOf(box).pending);
    writeTree(box.home, { step: '' });
    for (const [name, left] of [
      ['scratchpad/deps/p1', 2451],
      ['scratchpad/a', 2450],
    ]) {
      writeTree(box.session, { [name]: null });
      await until(() => manifestOf(box).files === left);
    }
    writeTree(box.session, { '.cr-marker': null });
    await until(() => box.read(box.session, 'scratchpad/a') && box.read(box.session, 'scratchpad/deps/p1/f1'));
    expect(await treeAfterRestore(box)).toEqual(files);
  });
});
