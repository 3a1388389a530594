import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { clock } from '../../src/base/clock.ts';
import { DAY, MiB } from '../../src/base/units.ts';
import { expiredSessions } from '../../src/session/erase/prune.ts';
import { saveSession } from '../../src/session/save.ts';
import { tidyStore } from '../../src/session/tidy-up.ts';
import { readHead } from '../../src/store/manifest.ts';
import { ID, test } from '../helpers/box.js';
import { untilNextWeek, useMovableClock } from '../helpers/clock.js';
import { contextOf } from '../helpers/context.js';
import { newestFiles, storeOf } from '../helpers/store.js';
import { noise, writeTree } from '../helpers/tree.js';

const pass = useMovableClock();

const save = (box) => saveSession(contextOf(box), ID, { intent: { kind: 'manual', isVouched: true } });
const tidy = (box) => tidyStore(contextOf(box), false, new AbortController().signal);

test.for(['nothing more happens', 'a later save finds its folder gone'])(
  "an ended session's deleted file and large drop go after 30 days, if %s",
  async (then, { box }) => {
    pass(untilNextWeek());
    writeTree(box.session, { 'scratchpad/result': 'kept', 'scratchpad/download': noise(2 * MiB) });
    await save(box);
    writeTree(box.session, { 'scratchpad/download': null });
    const { manifest } = await save(box);
    box.wipe();
    pass(29 * DAY);
    await tidy(box);
    expect(storeOf(box).numbers().snapshots).toEqual([2, 1]);

    pass(20 * DAY);
    if (then !== 'nothing more happens') await save(box);
    await tidy(box);
    expect(storeOf(box).storedBytes()).toBeLessThan(10_000);
    expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/result': 'kept' });
    if (then === 'nothing more happens') expect(readHead(storeOf(box)).manifest.time).toBe(manifest.time);
  },
);

const forgetting = (box, fields) =>
  tidyStore(contextOf(box, { config: { forgetAfter: DAY }, ...fields }), true, new AbortController().signal);

test('promise 10: forgetAfter waits for a folder to go, also under a cron with another temp root', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a' });
  await save(box);
  pass(2 * DAY);
  await forgetting(box, { roots: [`${box.home}/other`] });
  expect(storeOf(box).exists()).toBe(true);
  box.wipe();
  await forgetting(box);
  expect(storeOf(box).exists()).toBe(false);
});

test('promise 10: forgetAfter does not take a folder that cannot be looked at for gone', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a' });
  await save(box);
  pass(2 * DAY);
  const project = path.dirname(box.session);
  fs.rmSync(project, { recursive: true });
  fs.symlinkSync(project, project);
  await forgetting(box);
  expect(storeOf(box).exists()).toBe(true);
});

test('promise 10: no age erases a session that runs under another config folder', async ({ box }) => {
  box.transcript([{ type: 'user' }]);
  await save(box);
  pass(2 * DAY);
  const pidFile = `.claude/sessions/${process.pid}.json`;
  writeTree(box.home, { [pidFile]: JSON.stringify({ sessionId: ID }) });
  // Off Linux, a pid file counts only if it was written since the boot.
  fs.utimesSync(`${box.home}/${pidFile}`, new Date(clock.now()), new Date(clock.now()));
  const other = { configDir: `${box.home}/other` };
  const expired = () => expiredSessions(contextOf(box, other), [storeOf(box)], clock.now() - DAY).length;
  await forgetting(box, other);
  expect([storeOf(box).exists(), expired()]).toEqual([true, 0]);
  writeTree(box.home, { [pidFile]: null });
  expect(expired()).toBe(1);
});
