import fs from 'node:fs';
import path from 'node:path';
import { describe, expect } from 'vitest';
import { findTranscript } from '../../../src/claude/transcripts.ts';
import { restoreConversation } from '../../../src/session/conversation/restore.ts';
import { saveSession } from '../../../src/session/save.ts';
import { thin } from '../../../src/session/thinning.ts';
import { History, treeAsTaken } from '../../../src/store/history.ts';
import { readHead, readManifest } from '../../../src/store/manifest.ts';
import { ID, test } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const rows = (...words) =>
  words.map((content) => `${JSON.stringify({ type: 'user', message: { content } })}\n`).join('');
const SAVED = rows('one', 'two', 'three');
const STUB = '{"type":"custom-title","customTitle":"user"}\n';
const zeroed = (from, length) => SAVED.slice(0, from).padEnd(length, '\0');
const HOLED = zeroed(60, 70) + SAVED.slice(70);
const THEN = Math.floor(Date.now() / 1000) - 1000;

const save = (box) => saveSession(contextOf(box), ID, { intent: { kind: 'manual', isVouched: false } });
const resume = (box, options) => restoreConversation(contextOf(box), ID, box.project, options);

function write(file, text, time = THEN) {
  writeTree(path.dirname(file), { [path.basename(file)]: text });
  fs.utimesSync(file, time, time);
  return file;
}

const inProject = (box, name) => `${box.home}/.claude/projects/${name}/${ID}.jsonl`;

async function savedTranscript(box, text = SAVED) {
  const file = write(inProject(box, 'night_job'), text);
  await save(box);
  return file;
}

async function textAt(box, number) {
  const history = new History(storeOf(box));
  const manifest = number ? readManifest(storeOf(box), number) : readHead(storeOf(box)).manifest;
  const tree = treeAsTaken((await history.listing(manifest, 'attached')).entries);
  let text = '';
  for await (const data of history.content(tree.find(({ path }) => path.endsWith('transcript.jsonl')))) text += data;
  return text;
}

const LIVE = [
  ['continues the saved one', SAVED + rows('four'), 1, 'live'],
  ['was trimmed by the user', rows('one', 'two'), 1, 'live'],
  ['was begun again, and is longer by now', rows('a', 'b', 'c', 'd', 'e'), 1, 'live'],
  ['has newer rows after zeros', HOLED + rows('four'), 1, 'live'],
  ['was cut short by a crash', SAVED.slice(0, 70), 0, 'advanced'],
  ['has no messages', STUB, 1, 'repaired'],
  ['was emptied', '', 1, 'repaired'],
  ['ends in zeros', zeroed(60, SAVED.length), 0, 'repaired'],
  ['grew, and ends in zeros that begin in the saved part', zeroed(60, 999), 1, 'repaired'],
  ['has zeros in the middle', HOLED, 0, 'repaired'],
];

describe.for(['at once', 'after a save and a thinning'])('promise 10: a resume %s, over a transcript that', (when) => {
  test.for(LIVE)('%s', async ([, live, later, outcome], { box }) => {
    const file = write(await savedTranscript(box), live, THEN + later);
    if (when !== 'at once') {
      await save(box);
      expect(await save(box), 'it is told once').toMatchObject({ problems: [], committed: 0 });
      await thin(contextOf(box, { config: { maxHistorySize: 0 } }), storeOf(box));
    }
    const { transcript, beforeForce, failed } = await resume(box);
    const winner = outcome === 'live' ? live : SAVED;
    expect([transcript, failed, box.read(file)]).toEqual([outcome, [], winner]);
    if (outcome === 'repaired') expect(await textAt(box, beforeForce)).toBe(live);
    if (!winner.startsWith(SAVED)) expect(await textAt(box, 1)).toBe(SAVED);
    await save(box);
    expect(await textAt(box)).toBe(winner);
  });
});

describe('several files with one id', () => {
  test.for([
    ['a newer stub', STUB, false],
    ['a longer one that is not its continuation', rows('a', 'b', 'c', 'd'), false],
    ['a copy that went on', SAVED + rows('four'), true],
  ])('promise 10: beside %s', async ([, twin, wins], { box }) => {
    await savedTranscript(box);
    write(inProject(box, '-worktree'), twin, THEN + 1);
    await save(box);
    expect(await textAt(box)).toBe(wins ? twin : SAVED);
  });

  test('with none saved, the one with the most messages counts, under its own name and not that of a link', ({
    box,
  }) => {
    const most = write(inProject(box, '-most'), SAVED);
    write(inProject(box, '-fewer'), rows('x'.repeat(999)), THEN + 1);
    writeTree(path.dirname(inProject(box, '-linked')), { [`${ID}.jsonl`]: { link: most } });
    expect(findTranscript(`${box.home}/.claude`, ID)).toBe(most);
  });

  test('a link to a file elsewhere is followed', async ({ box }) => {
    const target = write(`${box.home}/elsewhere/chat.jsonl`, SAVED);
    writeTree(path.dirname(inProject(box, '-p')), { [`${ID}.jsonl`]: { link: target } });
    await save(box);
    write(target, STUB, THEN + 1);
    await resume(box);
    expect([box.read(target), fs.readlinkSync(inProject(box, '-p'))]).toEqual([SAVED, target]);
  });
});

test('promise 9: a transcript returns under the very folder name that it had', async ({ box }) => {
  const file = await savedTranscript(box);
  fs.rmSync(path.dirname(file), { recursive: true });
  await resume(box);
  expect(box.read(file)).toBe(SAVED);
});

test('promise 4: not even force replaces one that a process in another container looks after', async ({ box }) => {
  const file = write(await savedTranscript(box), STUB);
  writeTree(box.state, { [`claims/${ID}.watched-7`]: '7 1 another_machine_' });
  expect([(await resume(box, { force: true })).kept, box.read(file)]).toEqual(['open', STUB]);
});

test('promise 4: the commands that cr names lead back to the longer transcript, and from there to the trimmed one', async ({
  box,
}) => {
  const file = write(await savedTranscript(box), rows('one'), THEN + 1);
  const adviceIn = ({ stderr }) => /cr (restore \w+ --conversation --at \d+ --force)/.exec(stderr)[1].split(' ');
  const back = adviceIn(await box.cr('save', ID));
  expect(await box.cr(...back.slice(0, -1))).toMatchObject({ code: 3, stderr: expect.stringContaining('--force') });
  await box.cr(...back, '--dry-run');
  expect(box.read(file)).toBe(rows('one'));

  write(file, rows('one', 'unsaved'), THEN + 2);
  const forced = await box.cr(...back);
  expect([forced.code, box.read(file), await textAt(box)]).toEqual([0, SAVED, SAVED]);
  await box.cr(...adviceIn(forced));
  await resume(box);
  expect([box.read(file), (await save(box)).problems]).toEqual([rows('one', 'unsaved'), []]);
});
