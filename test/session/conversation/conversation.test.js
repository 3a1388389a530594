import fs from 'node:fs';
import path from 'node:path';
import { describe, expect } from 'vitest';
import { conversationState } from '../../../src/session/conversation/conversation.ts';
import { conversationFacts, expireConversations, watchPurge } from '../../../src/session/conversation/expiry.ts';
import { restoreConversation } from '../../../src/session/conversation/restore.ts';
import { restoreSession } from '../../../src/session/restore/restore.ts';
import { saveSession } from '../../../src/session/save.ts';
import { amend } from '../../../src/store/amend.ts';
import { History } from '../../../src/store/history.ts';
import { readHead } from '../../../src/store/manifest.ts';
import { ID, OTHER_ID, test } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { storeOf } from '../../helpers/store.js';
import { describeTree, readTree, writeTree } from '../../helpers/tree.js';

const PROMPT = { type: 'user', slug: 'calm-otter', message: { content: 'a prompt' } };
const reply = (text, more) => ({ type: 'assistant', message: { content: [{ type: 'text', text }] }, ...more });
const configOf = (box) => contextOf(box).configDir;
const stateOf = (context, box) => conversationState(context, ID, readHead(storeOf(box)).manifest);
const save = (context, id = ID) => saveSession(context, id, { intent: { kind: 'manual', isVouched: true } });

/** Writes every part of a conversation that was last used `days` ago. Returns its transcript. */
function converse(box, days = 0) {
  const transcript = box.transcript([PROMPT, reply('the secret word')]);
  writeTree(transcript.replace('.jsonl', ''), { 'subagents/agent-a1.jsonl': '{}\n', 'tool-results/big.txt': 'large' });
  writeTree(configOf(box), {
    [`file-history/${ID}/abc@v1`]: 'before the edit',
    [`tasks/${ID}/1.json`]: 'open',
    [`session-env/${ID}/hook.sh`]: 'export A=1',
    'plans/calm-otter.md': 'the plan',
  });
  const time = Date.now() / 1000 - days * 86400;
  for (const name of Object.keys(readTree(configOf(box)))) fs.utimesSync(path.join(configOf(box), name), time, time);
  return transcript;
}

function cleanUp(box) {
  for (const name of ['projects', 'file-history', 'tasks', 'session-env', 'plans', 'jobs'])
    fs.rmSync(path.join(configOf(box), name), { recursive: true, force: true });
}

async function packsHold(box, text) {
  const { data } = new History(storeOf(box));
  data.refresh();
  for (const { frames } of data.packs.values())
    for (const [id] of frames.flatMap(({ chunks }) => chunks)) if ((await data.read(id)).includes(text)) return true;
  return false;
}

describe('promise 9, a conversation comes back', () => {
  test('whole, under its old slug, with the present time', async ({ box }) => {
    const context = contextOf(box);
    writeTree(configOf(box), { 'jobs/11111111/tmp/result': 'of the job' });
    converse(box, 40);
    const original = readTree(context.configDir);
    await save(context);
    cleanUp(box);
    expect(stateOf(context, box)).toBe('saved');
    await restoreConversation(context, ID, box.home, { dryRun: true });
    expect(fs.readdirSync(context.configDir)).toEqual([]);

    expect(await restoreConversation(context, ID, box.home)).toEqual({ transcript: 'restored', files: 8, failed: [] });
    expect([readTree(context.configDir), stateOf(context, box)]).toEqual([original, 'live']);
    for (const { mtime } of Object.values(describeTree(context.configDir)).filter(({ sha256 }) => sha256))
      expect(mtime / 1000).toBeGreaterThan(Date.now() - 86_400_000);
  });

  test("from a copy of the store alone, under this directory's slug, and its subagents' links follow", async ({
    box,
  }) => {
    const subagent = converse(box).replace('.jsonl', '/subagents/agent-a1.jsonl');
    writeTree(box.session, { 'tasks/a1.output': { link: subagent } });
    await save(contextOf(box));
    const elsewhere = contextOf(box, { configDir: `${box.home}/new`, cwd: box.home });
    fs.rmSync(configOf(box), { recursive: true });
    await restoreSession(elsewhere, ID, box.session, { withConversation: true });
    const slug = box.home.replace(/[^a-zA-Z0-9]/g, '-');
    expect(fs.realpathSync(`${box.session}/tasks/a1.output`)).toBe(
      `${box.home}/new/projects/${slug}/${ID}/subagents/agent-a1.jsonl`,
    );
  });

  test('a claude that is running already gets a copy in place of such a link', async ({ box }) => {
    const subagent = converse(box).replace('.jsonl', '/subagents/agent-a1.jsonl');
    writeTree(box.session, { 'tasks/a1.output': { link: subagent } });
    await save(contextOf(box));
    box.wipe();
    await restoreSession(contextOf(box), ID, box.session, { hasStarted: true });
    expect(readTree(box.session)).toEqual({ 'tasks/a1.output': '{}\n' });
  });

  test('beside a transcript that has moved, and never as its twin', async ({ box }) => {
    const transcript = converse(box);
    await save(contextOf(box));
    const text = box.read(transcript);
    cleanUp(box);
    writeTree(configOf(box), { [`projects/-moved/${ID}.jsonl`]: text });
    expect(await restoreConversation(contextOf(box), ID, box.project)).toMatchObject({ transcript: 'live', files: 6 });
    expect(fs.readdirSync(`${configOf(box)}/projects`)).toEqual(['-moved']);
  });

  test('promise 4: never over one that claude has open', async ({ box }) => {
    const transcript = converse(box);
    await save(contextOf(box));
    fs.truncateSync(transcript, 20);
    writeTree(configOf(box), { [`sessions/${process.pid}.json`]: JSON.stringify({ sessionId: ID }) });
    await restoreConversation(contextOf(box), ID, box.project);
    expect(fs.statSync(transcript).size).toBe(20);
  });

  test("promise 7: whatever a listing names, only the session's own files are written", async ({ box }) => {
    const context = contextOf(box);
    converse(box);
    const original = readTree(context.configDir);
    await save(context);
    await amend(storeOf(box), {}, async ({ draft, manifest, entries }) => {
      const file = {
        type: 'file',
        mode: 0o600,
        mtime: 0,
        size: 1,
        chunks: await draft.addContent([Buffer.from('x')]),
        seen: [],
      };
      const link = { ...file, type: 'link', size: 0, chunks: [], target: context.configDir };
      const strays = [
        ...['settings.json', `${OTHER_ID}.jsonl`, 'transcript.jsonl/x', 'hooks/x'].map((name) => ({
          ...file,
          path: `.cr-conversation/${name}`,
        })),
        { ...file, path: '.cr-other/x' },
        { ...link, path: '.cr-conversation/side/link' },
        { ...link, path: '.cr-job' },
      ];
      const about = { ...manifest.about, transcript: `${box.home}/outside/projects/x/${ID}.jsonl` };
      return { entries: [...entries, ...strays], fields: { cause: 'import', about } };
    });
    cleanUp(box);
    await restoreConversation(context, ID, box.project);
    expect([readTree(context.configDir), fs.existsSync(`${box.home}/outside`)]).toEqual([original, false]);
    expect(Object.values(describeTree(context.configDir)).filter(({ target }) => target)).toEqual([]);
  });
});

describe('expiry', () => {
  const userSets = (box, days) =>
    writeTree(configOf(box), { 'settings.json': JSON.stringify({ cleanupPeriodDays: days }) });

  /** Saves a session with a file and a conversation, which is then removed at the age of `days`. */
  async function vanishAfter(box, days, fields) {
    const context = contextOf(box, fields);
    converse(box, days);
    writeTree(box.session, { 'scratchpad/a': 'a file' });
    await save(context);
    cleanUp(box);
    return context;
  }

  async function expectErased(box, context) {
    expect([stateOf(context, box), await packsHold(box, 'secret word'), await packsHold(box, 'a file')]).toEqual([
      'none',
      false,
      true,
    ]);
  }

  test('with nothing set, it outlives the clean-up, which is said once', async ({ box }) => {
    const context = await vanishAfter(box, 40);
    expect(await expireConversations(context)).toEqual([
      expect.stringMatching(/clean-up.*11111111.*keepConversations/),
    ]);
    expect(await expireConversations(context)).toEqual([]);
    expect([stateOf(context, box), conversationFacts(context)]).toEqual([
      'saved',
      { keeping: 'always', vanishedEarly: [] },
    ]);
  });

  test("it expires when the user's cleanupPeriodDays says, and is not restored meanwhile", async ({ box }) => {
    const context = await vanishAfter(box, 8);
    userSets(box, 9);
    await expireConversations(context);
    expect(stateOf(context, box)).toBe('saved');
    userSets(box, 7);
    expect((await restoreConversation(context, ID, box.project)).transcript).toBe('absent');
    await expireConversations(context);
    await expectErased(box, context);
  });

  test.for([
    ['a period of 0', '{"cleanupPeriodDays": 0}'],
    ['a period in quotes', '{"cleanupPeriodDays": "7"}'],
    ['a period beside a value that claude rejects', '{"cleanupPeriodDays": 7, "model": 5}'],
    ['settings that are not JSON', '{"cleanupPeriodDays": 7,}'],
    ['settings in UTF-16BE', Buffer.from('\ufeff{"cleanupPeriodDays": 7}', 'utf16le').swap16()],
    ['a policy that claude rejects', '{"cleanupPeriodDays": 7}', { managed: { cleanupPeriodDays: 0 } }],
    ['a config.json that cannot be read', '{"cleanupPeriodDays": 7}', { config: { keepConversations: 'unknown' } }],
  ])('promise 10: nothing is erased under %s', async ([, settings, fields], { box }) => {
    await vanishAfter(box, 8);
    writeTree(configOf(box), { 'settings.json': settings });
    await expireConversations(contextOf(box, fields));
    expect(await packsHold(box, 'secret word')).toBe(true);
  });

  test("promise 10: nor by today's period, if the conversation's own profile is out of reach", async ({ box }) => {
    const context = await vanishAfter(box, 8);
    fs.rmSync(configOf(box), { recursive: true });
    writeTree(box.home, { 'work/settings.json': '{"cleanupPeriodDays": 7}' });
    await expireConversations({ ...context, configDir: `${box.home}/work` });
    expect(await packsHold(box, 'secret word')).toBe(true);
  });

  test("keepConversations overrules the user's period", async ({ box }) => {
    const context = await vanishAfter(box, 40, { config: { keepConversations: true } });
    userSets(box, 7);
    expect([await expireConversations(context), stateOf(context, box)]).toEqual([[], 'saved']);
  });

  test("one profile's period does not touch another profile's conversations", async ({ box }) => {
    const context = await vanishAfter(box, 8);
    writeTree(box.home, { 'work/settings.json': '{"cleanupPeriodDays": 7}' });
    await expireConversations({ ...context, configDir: `${box.home}/work`, managed: { cleanupPeriodDays: 7 } });
    expect(stateOf(context, box)).toBe('saved');
  });

  test.for(['save --all', 'snapshots prune'])('`cr %s` erases it though nothing is saved', async (words, { box }) => {
    const context = await vanishAfter(box, 8);
    await box.cr('save', '--all');
    fs.rmSync(`${box.state}/tidied`, { force: true });
    userSets(box, 7);
    await box.cr(...words.split(' '));
    await expectErased(box, context);
  });

  test('a managed period always counts', async ({ box }) => {
    const context = await vanishAfter(box, 8, {
      config: { keepConversations: true },
      managed: { cleanupPeriodDays: 7 },
    });
    userSets(box, 365);
    await expireConversations(context);
    await expectErased(box, context);
  });

  test.for([
    ['keepConversations: false', { config: { keepConversations: false } }],
    ['a keepConversations that cannot be read', { config: { keepConversations: 'unknown' } }],
    ['CLAUDE_CODE_SKIP_PROMPT_HISTORY', { env: { CLAUDE_CODE_SKIP_PROMPT_HISTORY: '1' } }],
  ])('under %s the store never has it', async ([, fields], { box }) => {
    await expectErased(box, await vanishAfter(box, 0, fields));
  });

  test('under --no-session-persistence the store has nothing', async ({ box }) => {
    await vanishAfter(box, 0, { savesNothing: true });
    expect(storeOf(box).exists()).toBe(false);
  });

  test('turning keepConversations off erases what was saved, and says so', async ({ box }) => {
    const context = await vanishAfter(box, 0);
    expect(await expireConversations(contextOf(box, { config: { keepConversations: false } }))).toEqual([
      expect.stringContaining('erased 1 saved conversation'),
    ]);
    await expectErased(box, context);
  });

  test('cr purge erases the conversations that claude removed, and names the files that remain', async ({ box }) => {
    const context = contextOf(box);
    const third = OTHER_ID.replace('1111aaaa', '33333333');
    const purged = [converse(box), box.transcript([PROMPT], OTHER_ID)];
    box.transcript([PROMPT], third);
    writeTree(box.session, { 'scratchpad/a': 'a file' });
    for (const id of [ID, OTHER_ID, third]) await save(context, id);
    const afterPurge = watchPurge(context);
    for (const file of purged) fs.rmSync(file);
    expect(await afterPurge()).toEqual([
      expect.stringContaining('2 purged conversations'),
      expect.stringContaining('cr snapshots forget 11111111'),
    ]);
    await expectErased(box, context);
    expect(fs.readdirSync(`${box.store}/sessions`).sort()).toEqual([ID, third]);
  });

  test("promise 10: cr purge keeps one that another claude's clean-up may have taken meanwhile", async ({ box }) => {
    const context = contextOf(box);
    converse(box, 40);
    await save(context);
    const afterPurge = watchPurge(context);
    cleanUp(box);
    expect(await afterPurge()).toEqual([expect.stringContaining('cr snapshots forget 11111111 --conversation')]);
    expect(stateOf(context, box)).toBe('saved');
  });

  test('one that vanished before its time is kept, and setup check says how to forget it', async ({ box }) => {
    const context = await vanishAfter(box, 2);
    expect([await expireConversations(context), stateOf(context, box)]).toEqual([[], 'saved']);
    expect((await box.cr('setup', 'check')).stdout).toMatch(/11111111.*cr snapshots forget .* --conversation/);
  });
});
