// Drives the snapshot and store layers inside the test process, on real files.
import fs from 'node:fs';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';
import { plantMarker } from '../../src/snapshot/marker.ts';
import { restore } from '../../src/snapshot/restore/restore.ts';
import { save } from '../../src/snapshot/save/save.ts';
import { isCurrent } from '../../src/store/entry.ts';
import { openNewest } from '../../src/store/history.ts';
import { SessionStore } from '../../src/store/session-store.ts';

export const storeOf = (box) => new SessionStore(box.store, box.session.split('/').at(-1));

export const saveNow = (sessionStore, dirs, { config, ...request } = {}) =>
  save(sessionStore, {
    cause: 'manual',
    believe: (deleted) => deleted,
    locate: () => ({ dirs: [dirs].flat(), about: {} }),
    config: { ...DEFAULT_CONFIG, ...config },
    ...request,
  });

export async function restoreNow(sessionStore, root, request = {}) {
  const { manifest, history, entries } = await openNewest(sessionStore);
  fs.mkdirSync(root, { recursive: true });
  return restore(history, { root, manifest, entries: entries.filter(isCurrent), replace: 'older', ...request });
}

/** What a resume does. */
export async function resumeNow(sessionStore, dir) {
  fs.mkdirSync(dir, { recursive: true });
  plantMarker(dir);
  const { identical, written } = await restoreNow(sessionStore, dir);
  const entries = new Map([...identical, ...written].map((entry) => [entry.path, entry]));
  await saveNow(sessionStore, dir, { cause: 'restore', lookOnly: true, believe: () => [], placed: { dir, entries } });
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
