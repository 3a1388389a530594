import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { describe } from 'vitest';
import { findSession, latestConversation } from '../../../src/session/lookup.ts';
import { saveSession } from '../../../src/session/save.ts';
import { ID, OTHER_ID, test } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const save = (context, id) => saveSession(context, id, { intent: { kind: 'manual', isVouched: true } });

describe.concurrent('the words for a session', () => {
  test('`this` is the session of the agent, or of the working directory', async ({ box, expect }) => {
    for (const id of [ID, OTHER_ID]) {
      writeTree(box.homeOf(id), { 'scratchpad/a': id });
      await save(contextOf(box), id);
    }
    const found = (fields) => findSession(contextOf(box, fields), ' This').id;
    const cwd = `${box.session}/scratchpad/${OTHER_ID}`;
    expect([found({ cwd }), found({ cwd, env: { CLAUDE_CODE_SESSION_ID: OTHER_ID.toUpperCase() } })]).toEqual([
      ID,
      OTHER_ID,
    ]);
    expect(() => found({})).toThrow('only from inside it');
    expect(() => found({ env: { CLAUDE_CODE_SESSION_ID: randomUUID() } })).toThrow('is not saved yet');
  });

  test('promise 10: from inside one session, `latest` changes no other that is running', async ({ box, expect }) => {
    const own = randomUUID();
    await box.saved({ 'scratchpad/out': 'mine' }, own);
    await box.saved({ 'scratchpad/out': 'saved' });
    writeTree(box.homeOf(own), { 'scratchpad/out': 'oops' });
    writeTree(box.session, { 'scratchpad/out': 'newer' });
    writeTree(box.home, { [`.claude/sessions/${process.pid}.json`]: JSON.stringify({ sessionId: ID }) });
    const inside = { env: { CLAUDE_CODE_SESSION_ID: own } };
    for (const words of ['restore latest out --force', 'snapshots forget latest --yes'])
      expect(await box.cr(...words.split(' '), inside)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('`this`'),
      });
    expect(await box.cr('restore', 'this', 'out', '--force', inside)).toMatchObject({ code: 0 });
    expect([readTree(box.session), readTree(box.homeOf(own)), await box.stored('out')]).toEqual([
      { 'scratchpad/out': 'newer' },
      { 'scratchpad/out': 'mine' },
      'saved',
    ]);
  });

  test("promise 10: the latest conversation is never another config folder's", async ({ box, expect }) => {
    const profile = (name) => contextOf(box, { configDir: `${box.home}/${name}` });
    for (const [name, id] of [
      ['b', OTHER_ID],
      ['a/.claude', ID],
    ]) {
      writeTree(box.home, { [`${name}/projects/-p/${id}.jsonl`]: '{"type":"user"}\n' });
      await save(profile(name), id);
    }
    const latest = () => ['a/.claude', 'b', 'new-home/.claude'].map((name) => latestConversation(profile(name)));
    expect(latest()).toEqual([ID, OTHER_ID, undefined]);
    fs.rmSync(`${box.home}/a`, { recursive: true });
    expect(latest()).toEqual([ID, OTHER_ID, ID]);
  });
});
