import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, test } from '../../helpers/box.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const savedPaths = async (box) =>
  (await box.json('snapshots', 'ls', ID)).entries.filter(({ type }) => type === 'file').map(({ path }) => path);

describe.concurrent('erasing is never wider than what was typed', () => {
  test('a relative path to one file erases or replaces that file alone', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/token': 'old', 'scratchpad/work': 'saved' });
    writeTree(box.session, { 'scratchpad/token': 'new', 'scratchpad/work': 'new work' });
    expect((await box.json('restore', `${ID}/scratchpad/token`, '--force')).replaced).toEqual(['scratchpad/token']);
    await box.cr('snapshots', 'forget', `${ID}/scratchpad/token`, '--yes');
    expect(await savedPaths(box)).toEqual(['scratchpad/work']);
  });

  test('going back in time leaves and counts the live files that the snapshot lacks', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'old' });
    await box.saved({ 'scratchpad/a': 'new', 'scratchpad/later': 'x' });
    expect((await box.cr('restore', ID, '--at', '1', '--force')).stdout).toContain('Left alone: 1 live file');
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'old', 'scratchpad/later': 'x' });
  });

  test('a full path that is typed again takes no lookalike', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/old/scratchpad/token': 'a', 'scratchpad/Secret': 'b' });
    for (const path of ['scratchpad/token', 'scratchpad/secret'])
      expect((await box.cr('snapshots', 'forget', ID, path, '--yes')).code).toBe(1);
    expect(await savedPaths(box)).toHaveLength(2);
  });

  test('a pasted path is no glob, and no other file of a like name', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/i.tsx': 'old', 'scratchpad/bak/scratchpad/n.txt': 'old' });
    const live = { 'scratchpad/i.tsx': 'new', 'scratchpad/bak/scratchpad/n.txt': 'new' };
    writeTree(box.session, live);
    for (const name of ['I.tsx', 'n.txt', '[id].tsx'])
      expect((await box.cr('restore', '--force', `${box.session}/scratchpad/${name}`)).code).toBe(1);
    expect((await box.cr('snapshots', 'forget', '--yes', `${box.session}/scratchpad/[id].tsx`)).code).toBe(1);
    expect([readTree(box.session), await savedPaths(box)]).toEqual([live, Object.keys(live).sort()]);
  });

  test('a flag that would be ignored, and an age in m, are refused', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    for (const [words, message] of [
      ['snapshots --project . prune --older-than 0s --yes', 'prune` does not take --project'],
      ['snapshots prune --older-than 0M --yes', 'ambiguous'],
      [`snapshots forget ${ID} a --conversation --yes`, 'not both'],
      ['restore --all --force', '--force needs one session'],
      [`restore ${ID} --since 1h`, '--since goes with --all'],
      ['save --dry-run', '--dry-run goes with --free'],
    ])
      expect(await box.cr(...words.split(' '))).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(JSON.parse((await box.cr('snapshots', '--json', 'ls', ID, 'a')).stdout).entries).toHaveLength(1);
  });

  test('--conversation erases the conversation and keeps the files', async ({ box, expect }) => {
    const transcript = box.transcript([{ type: 'user', message: { content: 'the password' } }]);
    await box.saved({ 'scratchpad/a': 'a', 'scratchpad/token': 't' });
    expect((await box.cr('snapshots', 'forget', ID, 'token', '--yes')).stderr).toContain('--conversation');
    expect(await box.json('snapshots', 'forget', ID, '--conversation', '--yes')).toMatchObject({
      conversation: true,
      stillLive: [transcript],
    });
    fs.rmSync(transcript);
    expect((await box.json('snapshots')).sessions).toMatchObject([{ conversation: 'none', files: 1 }]);
  });
});
