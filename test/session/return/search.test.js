import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { mentionTest } from '../../../src/session/return/search.ts';
import { ID, OTHER_ID, test } from '../../helpers/box.js';
import { call, linesOf, prompt, reply, result } from '../../helpers/rows.js';

test.for([
  ['quotes and backslashes', 'say "a\\b"', prompt('first\nthen say "a\\b" now\nlast'), 'then say "a\\b" now'],
  ['escaped letters', 'Zürich', '{"type":"assistant","message":{"content":"in Z\\u00fcrich"}}', 'in Zürich'],
  ['a prompt typed meanwhile', 'stop', { attachment: { type: 'queued_command', prompt: 'stop it' } }, 'stop it'],
  ['the names of fields', 'role', prompt('hello'), undefined],
  ['the n of a newline', 'nb', prompt('a\nb'), undefined],
  ['a tool call', 'make', call(1, 'Bash', { command: 'make' }), undefined],
  ['a tool result', 'made', result(1, 'made'), undefined],
  ['a reminder', 'rule', prompt('<system-reminder>a rule</system-reminder>'), undefined],
])('a search reads text, not JSON: %s', ([, text, row, line]) =>
  expect(mentionTest(text)(Buffer.from(linesOf([row])))?.line).toBe(line),
);

describe.concurrent('find --conversations', () => {
  test('searches kept and live conversations, and says how to resume them', async ({ box, expect }) => {
    // The reply straddles two stored chunks.
    const kept = box.transcript([
      prompt('tariffs', { cwd: box.project }),
      reply(`${'x'.repeat(5e6)}\nwe chose Zanzibar`),
    ]);
    await box.cr('save', ID);
    fs.rmSync(kept);
    box.transcript([prompt('is ZANZIBAR far?', { cwd: box.project })], OTHER_ID);
    const find = ['snapshots', 'find', '--conversations', '--grep', 'Zanzibar'];
    expect((await box.cr(...find)).stdout).toMatch(
      new RegExp(`^11111111 .* tariffs\n  claude: we chose Zanzibar\n  cd \\S+ && cr --resume ${ID}\n$`),
    );
    expect((await box.json(...find, '-i')).hits).toMatchObject([
      { id: OTHER_ID, conversation: 'live', by: 'user' },
      { id: ID, conversation: 'saved', by: 'agent' },
    ]);
    expect((await box.json(...find, '-i', '--project', box.home)).hits).toEqual([]);
    box.configure({ keepConversations: false });
    expect((await box.json(...find)).hits).toEqual([]);
  });

  test('is named by a plain search that finds nothing, and needs its text', async ({ box, expect }) => {
    expect((await box.cr('snapshots', 'find', '--grep', 'a b')).stderr).toContain("--conversations --grep 'a b'");
    expect(await box.cr('snapshots', 'find', '--conversations', 'word')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--grep word'),
    });
  });
});
