import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { readTree, writeTree } from '../helpers/tree.js';

describe.concurrent('cr save --all', () => {
  test('promise 9: it covers a conversation that has no folder, which does not become `latest` for that', async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const transcript = box.transcript([{ type: 'user', message: { content: 'a secret plan' } }], OTHER_ID);
    fs.utimesSync(transcript, 1e9, 1e9);
    expect((await box.cr('save', '--all')).stdout).toContain('1 session with nothing in the temp folder: 1 saved');
    fs.rmSync(transcript);
    expect((await box.json('snapshots')).sessions).toMatchObject([
      { id: ID, conversation: 'none' },
      { id: OTHER_ID, conversation: 'saved', files: 0, bytes: 0, live: null },
    ]);
    expect((await box.json('snapshots', 'ls', 'latest')).id).toBe(ID);
    expect((await box.json('snapshots', 'find', '--grep', 'secret plan')).hits).toEqual([]);
  });

  test('with nothing changed, four times the sessions and projects cost about four times the look-ups', async ({
    box,
    expect,
  }) => {
    writeTree(box.home, {
      'count.cjs': `const fs = require('node:fs');
        let calls = 0;
        for (const name of ['existsSync', 'lstatSync', 'statSync', 'readdirSync']) {
          const real = fs[name];
          fs[name] = (...args) => ++calls && real(...args);
        }
        process.on('exit', () => fs.writeSync(1, String(calls)));`,
    });
    const lookUpsAfterAdding = async (from, to) => {
      for (let i = from; i < to; i++) {
        const id = `${String(i).padStart(8, '0')}${ID.slice(8)}`;
        writeTree(box.homeOf(id, `/project/${i}`), { 'scratchpad/a': 'a' });
        writeTree(box.home, { [`.claude/projects/-project-${i}/${id}.jsonl`]: '{}\n' });
      }
      await box.cr('save', '--all');
      const env = { NODE_OPTIONS: `--require "${box.home}/count.cjs"` };
      return Number((await box.cr('save', '--all', '--quiet', { env })).stdout);
    };
    const few = await lookUpsAfterAdding(0, 10);
    expect(await lookUpsAfterAdding(10, 40)).toBeLessThan(4.5 * few);
  });

  test("a background job's file is found, and the command that find gives gets it back", async ({ box, expect }) => {
    box.transcript([{ type: 'user', message: { content: 'write result.txt' } }]);
    writeTree(`${box.home}/.claude/jobs/11111111/tmp`, { 'result.txt': 'precious' });
    await box.cr('save', '--all');
    fs.rmSync(`${box.home}/.claude/jobs`, { recursive: true });
    const { hits } = await box.json('snapshots', 'find', 'result');
    expect(hits).toHaveLength(1);
    await box.sh(hits[0].command);
    expect(readTree(box.project)).toEqual({ 'result.txt': 'precious' });
  });

  test('promise 6: edits of one file in two folders are a conflict, and it exits 3', async ({ box, expect }) => {
    const other = box.homeOf(ID, box.home);
    writeTree(other, { 'scratchpad/a': 'same' });
    await box.saved({ 'scratchpad/a': 'same' });
    writeTree(box.session, { 'scratchpad/a': 'here' });
    writeTree(other, { 'scratchpad/a': 'there' });
    expect(await box.cr('save', '--all')).toMatchObject({ code: 3, stderr: expect.stringContaining('scratchpad/a') });
  });
});
