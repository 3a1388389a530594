// One role in the race test, run until it is killed. It prints a line for each round that it completes.
import fs from 'node:fs';
import { openNewest } from '../../src/store/history.ts';
import { prune } from '../../src/store/prune.ts';
import { SessionStore } from '../../src/store/session-store.ts';
import { saveNow } from '../helpers/store.js';

const [role, store, id, session] = process.argv.slice(2);
const sessionStore = new SessionStore(store, id);

async function write() {
  const file = `${session}/scratchpad/${role}`;
  const version = Number.parseInt(fs.readFileSync(file, 'utf8'), 10) + 1;
  // Every other version repeats old bytes, which tempts a writer to reuse chunks that are being pruned.
  for (const [target, text] of [
    [`${file}-flip`, `${version % 2}`.repeat(999)],
    [file, `${version} `.repeat(999)],
  ]) {
    fs.writeFileSync(`${store}/${role}`, text);
    fs.renameSync(`${store}/${role}`, target);
  }
  const { skipped } = await saveNow(sessionStore, session);
  return skipped.length === 0 ? version : 0;
}

async function read() {
  const problems = [];
  const { manifest, history, entries } = await openNewest(sessionStore, problems);
  try {
    for (const entry of entries) for await (const _ of history.content(entry));
    if (problems.length > 0) throw new Error(problems[0]);
  } catch (error) {
    if (sessionStore.numbers().snapshots.includes(manifest.number)) throw error;
  }
}

const act = { reader: read, pruner: () => prune(sessionStore, { before: Date.now() }) }[role] ?? write;

(async () => {
  for (;;) {
    const result = await act();
    fs.writeSync(1, `${typeof result === 'number' ? result : 0}\n`);
    await new Promise((resolve) => setTimeout(resolve, Math.random() * 30));
  }
})();
