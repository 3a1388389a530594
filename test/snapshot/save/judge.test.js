import { expect, test } from 'vitest';
import { judge } from '../../../src/snapshot/save/judge.ts';

const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
const NOW = 1000 * DAY;
const MAC = { age: 3 * DAY, takesMarker: true };

const markerAged = (age) => `1:${NOW - age}`;
const entryAged = (age, more) => ({ path: 'a/f', type: 'file', size: 9, seen: [[0, (NOW - age) * 1000, 7]], ...more });

/** By default a working session has lost an hour-old file from a folder whose marker, of yesterday, is there. */
function verdictOn({ age = HOUR, markerAge = DAY, activity = 'working', type = 'file', absence, folder, look }) {
  const marker = markerAged(markerAge);
  return judge(
    { id: 0, dir: '/d', held: 10, lost: 0, marker, ...folder },
    {
      ...{ isFromTop: true, marker, markerGoneAt: NOW, birth: 'b', scanned: 9, changes: [], inDoubt: [] },
      ...{ oldestUse: NOW, cleaner: { age: 10 * DAY, takesMarker: false }, isAnyFileAbsent: type === 'file' },
      absences: [{ entry: entryAged(age, { type }), ...absence }],
      ...look,
    },
    activity,
    NOW,
  );
}

const GONE = { marker: undefined };
const ON_MAC = { cleaner: MAC };

test.for([
  ['deleted', /marker is still there/, {}],
  ['deleted', /marker is still there/, { activity: 'open' }],
  ['lost', /nobody was at work/, { activity: 'idle' }],
  ['deleted', /marker is still there/, { activity: 'idle', absence: { unit: { name: 'a', state: 'written' } } }],
  ['lost', /marker is gone/, { look: GONE, absence: { unit: { name: 'a', state: 'written' } } }],
  ['lost', /marker is gone/, { look: GONE }],
  ['lost', /marker is gone/, { look: { marker: 'another' }, activity: 'vouched' }],
  ['lost', /top folder/, { absence: { isTopGone: true } }],
  ['excluded', /exclude/, { absence: { isHidden: true } }],
  ['lost', /freed/, { folder: { freed: true }, look: GONE }],
  ['deleted', /marker is still there/, { folder: { freed: true } }],
  ['lost', /none as old/, { age: 80 * HOUR, look: ON_MAC }],
  ['lost', /none as old/, { age: 80 * HOUR, look: { ...ON_MAC, oldestUse: NOW - 75 * HOUR } }],
  ['lost', /none as old/, { age: 11 * DAY }],
  ['deleted', /marker is still there/, { age: 80 * HOUR }],
  ['deleted', /marker is still there/, { age: 70 * HOUR, look: ON_MAC }],
  ['deleted', /marker is still there/, { age: 80 * HOUR, look: { ...ON_MAC, oldestUse: NOW - 81 * HOUR } }],
  ['deleted', /marker is still there/, { age: 80 * HOUR, markerAge: 81 * HOUR, look: ON_MAC }],
  ['deleted', /too young/, { markerAge: 4 * DAY, look: { ...ON_MAC, ...GONE } }],
  ['lost', /marker is gone/, { age: 4 * DAY, markerAge: 4 * DAY, look: { ...ON_MAC, ...GONE } }],
  ['lost', /marker is gone/, { markerAge: 4 * DAY, look: { ...ON_MAC, ...GONE, scanned: 0 } }],
  ['lost', /marker is gone/, { markerAge: 40 * DAY, look: GONE }],
  ['lost', /sweep may have begun/, { activity: 'open', markerAge: SECOND, folder: { plantedAt: NOW - SECOND } }],
  ['deleted', /marker is still there/, { activity: 'vouched', markerAge: SECOND, folder: { plantedAt: NOW - SECOND } }],
  ['lost', /left the marker/, { activity: 'open', age: 2 * DAY }],
  ['lost', /left the marker/, { activity: 'open', age: 2 * DAY, markerAge: 3 * DAY, type: 'dir' }],
  ['deleted', /marker is still there/, { activity: 'open', age: 2 * DAY, markerAge: 3 * DAY }],
  ['deleted', /mount is still there/, { folder: { id: -1, marker: undefined }, look: GONE }],
])('promise 3: %s, because %s, in %j', ([fate, reason, situation]) => {
  const verdict = verdictOn(situation);
  expect([verdict[fate].length, ...verdict.reasons]).toEqual([1, expect.stringMatching(reason)]);
});

test.for([
  ['gone', 2],
  ['untouched', 1],
])('promise 8: of a unit that is %s, with one member lost and one deleted, %d are lost', ([state, lost]) => {
  const absences = [HOUR, 2 * DAY].map((age) => ({ entry: entryAged(age), unit: { name: 'a', state } }));
  expect(verdictOn({ activity: 'vouched', look: { absences } }).lost).toHaveLength(lost);
});

const changed = (live, held) => ({
  absences: [],
  changes: [{ ...entryAged(0), inode: 7, ...live, held: entryAged(HOUR, held) }],
});

test.for([
  ['a deletion', {}, { isWipe: false, pin: false }],
  ['a wipe', { look: GONE }, { isWipe: true, pin: false, needsMarker: false }],
  ['a freed folder', { folder: { freed: true }, look: GONE }, { isWipe: false, pin: false, needsMarker: true }],
  ['a new exclude', { absence: { isHidden: true } }, { isWipe: false, pin: true }],
  ['an edit', { look: changed({ size: 1 }) }, { pin: false, remade: [] }],
  ['a smaller file across a wipe', { look: { ...changed({ size: 1 }), ...GONE } }, { pin: true, remade: ['a/f'] }],
  ['a file where one was lost', { look: changed({}, { seen: [[0]] }) }, { pin: true, remade: [] }],
  ['an edit of what --free left', { folder: { freed: true }, look: { ...changed({}), ...GONE } }, { pin: false }],
  [
    'a new file where --free took one',
    { folder: { freed: true }, look: { ...changed({ inode: 8 }), ...GONE } },
    { pin: true },
  ],
  [
    'a wipe that has been quiet',
    { folder: { ...GONE, wipedAt: NOW - HOUR }, look: { ...GONE, absences: [] } },
    { needsMarker: true },
  ],
])('what follows from %s', ([, situation, expected]) => {
  const verdict = verdictOn(situation);
  expect({ ...verdict, isWipe: verdict.next.wipedAt === NOW }).toMatchObject(expected);
});

test.for([
  ['just after them', {}, {}, 1],
  ['long after them', { latest: NOW - 11 * SECOND }, {}, 0],
  ['long after them, but unwatched', { latest: NOW - 11 * SECOND }, { maxUnseenMs: 22 * SECOND }, 1],
  ['with a reboot', {}, { run: 'next', birth: undefined }, 0],
])('promise 3: deletions and a marker that goes %s', ([, doubt, look, revived]) => {
  const folder = { doubt: { id: 1, latest: NOW - SECOND, run: 'r', birth: 'b', ...doubt } };
  const seen = { ...GONE, run: 'r', absences: [], inDoubt: [entryAged(HOUR)], ...look };
  expect(verdictOn({ folder, look: seen }).revived).toHaveLength(revived);
});
