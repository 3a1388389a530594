// Drives the snapshot and store layers inside the test process, on real files.

import fs from 'node:fs';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';
import { plantMarker } from '../../src/snapshot/marker.ts';
import { removeStaleCopies } from '../../src/snapshot/restore/older-versions.ts';
import { restore } from '../../src/snapshot/restore/restore.ts';
import { recordPlaced } from '../../src/snapshot/save/record-restore.ts';
import { save } from '../../src/snapshot/save/save.ts';
import { isCurrent } from '../../src/store/entry.ts';
import { openNewest } from '../../src/store/history.ts';
import { folderAt } from '../../src/store/manifest.ts';
import { SessionStore } from '../../src/store/session-store.ts';

export const storeOf = (box) => new SessionStore(box.store, box.session.split('/').at(-1));

function saveAs(intent, sessionStore, dirs, { config, activity, mounts, signal, onProgress, baseCache, ...slice }) {
  const subject = {
    config: { ...DEFAULT_CONFIG, ...config },
    order: { first: 'scratchpad', last: 'tasks' },
    locate: () => ({ dirs: [dirs].flat(), mounts, about: {}, activity: () => activity }),
  };
  return save(sessionStore, subject, { intent, slice, control: { signal, onProgress, baseCache } });
}

/** As `cr save` does it. The options are those of the slice and the control, and `config`, `activity` and `mounts`. */
export const saveNow = (sessionStore, dirs, { intent = { kind: 'manual', isVouched: true }, ...options } = {}) =>
  saveAs(intent, sessionStore, dirs, { activity: 'vouched', ...options });

/** As a run does it: between its writers, unless it `expectsWriters`. */
export function checkpointNow(sessionStore, dirs, given) {
  const { run, expectsWriters, maxUnseenMs, ...options } = { run: 'a run', activity: 'working', ...given };
  return saveAs({ kind: expectsWriters ? 'checkpoint' : 'exit', run, maxUnseenMs }, sessionStore, dirs, options);
}

export async function restoreNow(sessionStore, root, request = {}) {
  const { manifest, history, entries } = await openNewest(sessionStore);
  fs.mkdirSync(root, { recursive: true });
  return restore(history, { root, manifest, entries: entries.filter(isCurrent), replace: 'older', ...request });
}

/** What a resume does. */
export async function resumeNow(sessionStore, dir) {
  fs.mkdirSync(dir, { recursive: true });
  const { manifest, history, entries } = await openNewest(sessionStore);
  await removeStaleCopies(history, dir, folderAt(manifest, dir)?.id, entries);
  plantMarker(dir);
  const { placed } = await restoreNow(sessionStore, dir);
  await recordPlaced(sessionStore, dir, placed, { config: DEFAULT_CONFIG, aboutAfter: () => ({}) });
}

/** The text of each file in the newest snapshot. */
export async function newestFiles(sessionStore) {
  const { history, entries } = await openNewest(sessionStore);
  const files = {};
  for (const entry of entries.filter((item) => isCurrent(item) && item.type === 'file')) {
    const blocks = [];
    for await (const block of history.content(entry)) blocks.push(block);
    files[entry.path] = Buffer.concat(blocks).toString('latin1');
  }
  return files;
}

/** Seeded, so that a failure can be replayed. */
export function randomSource(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}
