import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { removeTree } from '../../scripts/sandbox.mjs';
import { verify } from '../../src/store/verify.ts';
import { ID, test, testWith } from '../helpers/box.js';
import { withFaults } from '../helpers/faults.js';
import { newestFiles, saveNow, storeOf } from '../helpers/store.js';
import { writeTree } from '../helpers/tree.js';
import { AFTER, BEFORE, INTACT, traceOf } from './fault-cases.js';

/** Runs a command once for each of its writes to the store, with the fault at that write. */
async function atEveryWrite(box, FAULT, args, check) {
  const original = path.join(box.home, 'original');
  fs.mkdirSync(box.store, { recursive: true });
  fs.cpSync(box.store, original, { recursive: true });
  const { length } = await traceOf(box, ...args);
  expect(length).toBeGreaterThan(8);
  for (let FAULT_AT = 1; FAULT_AT <= length; FAULT_AT++) {
    removeTree(box.store);
    fs.cpSync(original, box.store, { recursive: true });
    const result = await box.cr(...args, withFaults({ FAULT, FAULT_AT }));
    if (FAULT === 'kill') expect(result.signal).toBe('SIGKILL');
    expect(await verify(storeOf(box)), `fault at write ${FAULT_AT}`).toMatchObject(INTACT);
    await check(result, await newestFiles(storeOf(box)));
  }
}

test.for([
  ['kill', BEFORE],
  ['full', BEFORE],
  ['kill', {}],
  ['full', {}],
])('promise 2, saved means restorable: %s at every write of a save', async ([fault, before], { box }) => {
  writeTree(box.session, before);
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, AFTER);
  await atEveryWrite(box, fault, ['save'], async ({ code, stderr }, files) => {
    expect(code === 0 ? [AFTER] : [before, AFTER]).toContainEqual(files);
    if (code === 1) expect(stderr).toMatch(/NOT saved[\s\S]*ENOSPC[\s\S]*Free some space/);
    await saveNow(storeOf(box), box.session);
    expect(await newestFiles(storeOf(box))).toEqual(AFTER);
  });
});

test.for([
  ['kill', ['snapshots', 'prune', '--older-than', '1s', '--yes']],
  ['kill', ['snapshots', 'forget', ID, 'edited', '--yes']],
  ['full', ['snapshots', 'forget', ID, 'edited', '--yes']],
])('%s at every write of %j loses nothing else', async ([fault, args], { box }) => {
  for (const tree of [BEFORE, { 'scratchpad/edited': 'new' }]) {
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  await redate(box, 1, 0);
  await redate(box, 2, Date.now() + 1e7);
  await atEveryWrite(box, fault, args, (_, files) => expect(files['scratchpad/kept']).toBe(BEFORE['scratchpad/kept']));
});

async function redate(box, number, time) {
  const { encodeManifest, readManifest } = await import('../../src/store/manifest.ts');
  fs.writeFileSync(
    storeOf(box).fileFor(number, 'snapshot'),
    encodeManifest({ ...readManifest(storeOf(box), number), time }),
  );
}

testWith('zstd')('a forget that is killed at any write is finished by running it again', async ({ box }) => {
  for (const tree of [{ ...BEFORE, 'scratchpad/token': 'SECRET-1' }, { 'scratchpad/token': 'SECRET-2' }]) {
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  const args = ['snapshots', 'forget', ID, 'token', '--yes'];
  await atEveryWrite(box, 'kill', args, async () => {
    await box.cr(...args);
    const stored = await box.sh('cat *.snapshot; for f in *.pack *.list *.tmp; do zstd -dc < "$f"; done', {
      cwd: box.sessionStore,
    });
    expect([stored.stdout.includes(BEFORE['scratchpad/kept']), /SECRET|token/.test(stored.stdout)]).toEqual([
      true,
      false,
    ]);
  });
});
