import fs from 'node:fs';
import { expect } from 'vitest';
import { DAY, HOUR, KiB } from '../../src/base/units.ts';
import { freeSession } from '../../src/session/free/free.ts';
import { restoreSession } from '../../src/session/restore/restore.ts';
import { saveSession } from '../../src/session/save.ts';
import { storeBytes, tidyStore } from '../../src/session/tidy-up.ts';
import { readHead } from '../../src/store/manifest.ts';
import { allSessionStores } from '../../src/store/session-store.ts';
import { verify } from '../../src/store/verify.ts';
import { test } from '../helpers/box.js';
import { useMovableClock } from '../helpers/clock.js';
import { contextOf } from '../helpers/context.js';
import { noise, readTree, writeTree } from '../helpers/tree.js';

const pass = useMovableClock();

const NIGHTS = 365;
const [MODEL, DOWNLOAD, HISTORY] = [32 * KiB, 1100 * KiB, 160 * KiB];
/** A deleted file stays for 30 days, so the last download comes before that. */
const isDownloadNight = (night) => night % 50 === 10 && night < NIGHTS - 35;
const IDS = Array.from({ length: 7 }, (_, i) => `${i}0000000-2222-4333-8444-555555555555`);
/** The first agent is retired early, and cron never finds the folder of the last one idle. */
const worksOn = (agent, night) => agent > 0 || night <= 60;
const isFreed = (agent) => agent < 6;

async function runAgent(box, context, agent, night) {
  const [id, run, folder] = [IDS[agent], `night-${night}`, box.homeOf(IDS[agent])];
  await restoreSession(context, id, folder, { withConversation: true });
  if (night > 1) expect(box.read(folder, 'scratchpad/notes'), `night ${night}`).toBe(id);
  const transcript = `${box.home}/.claude/projects/-p/${id}.jsonl`;
  const work = (tree, kind) => {
    fs.appendFileSync(transcript, `{"type":"user","night":${night}}\n`);
    writeTree(folder, tree);
    return saveSession(context, id, { intent: { kind, run }, hints: { folders: [folder] } });
  };
  const seed = 1 + night * 7 + agent;
  if (isDownloadNight(night)) {
    await work({ 'scratchpad/download': noise(DOWNLOAD, seed) }, 'checkpoint');
    fs.rmSync(`${folder}/scratchpad/download`);
  }
  const results = { 'scratchpad/model': noise(MODEL, seed), 'scratchpad/run.ckpt': run };
  await work({ ...results, ...(night === 1 && { 'scratchpad/notes': id }) }, 'exit');
  return { files: withoutExcluded(readTree(folder)), conversation: box.read(transcript) };
}

const withoutExcluded = ({ 'scratchpad/run.ckpt': _, ...rest }) => rest;

async function cron(box, context) {
  const options = { seen: {} };
  for (const [agent, id] of IDS.entries()) {
    await saveSession(context, id, { intent: { kind: 'manual', isVouched: false, isBeforeFree: true } });
    if (!isFreed(agent)) continue;
    await freeSession(context, id, options);
    expect(box.read(box.homeOf(id), 'scratchpad/notes')).toBe('');
  }
  await tidyStore(context, true, new AbortController().signal);
}

test('a year of seven nightly agents, with --free from cron and weekly reboots, stays within its budget', {
  timeout: 1_800_000,
}, async ({ box }) => {
  const context = contextOf(box, { config: { maxHistorySize: HISTORY, exclude: ['*.ckpt'] } });
  fs.mkdirSync(`${box.home}/.claude/projects/-p`, { recursive: true });
  const last = new Map();
  for (let night = 1; night <= NIGHTS; night++) {
    for (const agent of IDS.keys())
      if (worksOn(agent, night)) last.set(IDS[agent], await runAgent(box, context, agent, night));
    pass(2 * HOUR);
    if (night % 7 === 0) box.wipe();
    await cron(box, context);
    pass(DAY - 2 * HOUR);
  }

  const stores = allSessionStores(box.store);
  // Half as much again is for the packs' waste, and for manifests and listings.
  expect(storeBytes(stores)).toBeLessThan(IDS.length * (MODEL + HISTORY) * 1.5);
  box.wipe();
  fs.rmSync(`${box.home}/.claude`, { recursive: true });
  for (const store of stores) {
    const { id } = store;
    expect(readHead(store).manifest.pinned).toEqual([]);
    expect(await verify(store)).toMatchObject({ problems: [], files: [] });
    await restoreSession(context, id, box.homeOf(id), { withConversation: true });
    const conversation = box.read(`.claude/projects/-p/${id}.jsonl`);
    expect({ files: readTree(box.homeOf(id)), conversation }).toEqual(last.get(id));
  }
  expect(stores).toHaveLength(IDS.length);
});
