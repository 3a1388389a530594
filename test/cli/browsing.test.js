import fs from 'node:fs';
import { describe } from 'vitest';
import { amend } from '../../src/store/amend.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { storeOf } from '../helpers/store.js';
import { readTree, writeTree } from '../helpers/tree.js';

const VENV = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`scratchpad/venv/lib/${i}.py`, 'x']));

describe.concurrent('browsing', () => {
  test('show sums a session up, and its command suits what is left of it', async ({ box, expect }) => {
    const reply = { type: 'assistant', message: { content: [{ type: 'text', text: 'All \x1b[2J done.\nBye.' }] } };
    const transcript = box.transcript([{ type: 'user', cwd: box.home, customTitle: 'Night run' }, reply]);
    await box.saved({ ...VENV, 'scratchpad/out/a.csv': 'abc' });
    expect((await box.cr('snapshots', 'show', ID)).stdout).toContain('Conversation  claude still has it\n');
    fs.rmSync(transcript);
    const { stdout } = await box.cr('snapshots', 'show', 'latest');
    expect(stdout).toMatch(new RegExp(`^Session +${ID}\nTitle +Night run\n`));
    expect(stdout).toContain('  All \\x1b[2J done.\n  Bye.\n');
    expect(stdout).toMatch(/3 B {2}scratchpad\/out\/a.csv\n +30 B {2}scratchpad\/venv\/ \(30 files\)\n/);
    expect(stdout).toContain(`  cd ${box.home}\n  cr --resume ${ID}\n`);
    await box.saved({ 'scratchpad/a': 'a' }, OTHER_ID);
    expect((await box.json('snapshots', 'show', OTHER_ID)).resume).toBe(`cr --session-id ${OTHER_ID}`);
  });

  test('the list shows where titles that begin alike differ, in 80 columns', async ({ box, expect }) => {
    for (const [id, name] of [
      [ID, 'billing'],
      [OTHER_ID, 'search'],
    ]) {
      box.transcript(
        [{ type: 'user', cwd: box.project, customTitle: `You are the nightly agent for the team that owns ${name}` }],
        id,
      );
      writeTree(box.homeOf(id), { 'scratchpad/a': 'a' });
    }
    await box.cr('save');
    const { stdout } = await box.cr('snapshots');
    expect([stdout.includes('billing'), stdout.includes('search'), /.{81}/.test(stdout)]).toEqual([true, true, false]);
  });

  test('the list cuts a project at a folder, and a long name at its end or where it differs', async ({
    box,
    expect,
  }) => {
    const shown = {
      '/srv/checkouts/acme/portal/backend': '…/backend',
      '/srv/checkouts/documentation-site': expect.stringMatching(/^documenta\w*…$/),
      '/srv/acme-platform-eu': '…eu',
      '/srv/acme-platform-us': '…us',
    };
    for (const [i, cwd] of Object.keys(shown).entries()) {
      const id = ID.replace('1', i);
      box.transcript([{ type: 'user', cwd, customTitle: 'long '.repeat(20) }], id);
      writeTree(box.homeOf(id), { 'scratchpad/a': 'a' });
    }
    await box.cr('save');
    const rows = (await box.cr('snapshots')).stdout.trimEnd().split('\n').slice(1).sort();
    expect(rows.map((row) => row.split(/ {2,}/)[2])).toEqual(Object.values(shown));
  });

  test('ls --depth sums up what is deeper, counting from what was named', async ({ box, expect }) => {
    await box.saved({ ...VENV, 'scratchpad/a': 'a' });
    const listed = async (...words) =>
      (await box.json('snapshots', 'ls', ID, ...words)).entries.map(({ path, holds }) => [path, holds?.files]);
    expect(await listed('--depth', '2')).toEqual([
      ['scratchpad', undefined],
      ['scratchpad/a', undefined],
      ['scratchpad/venv', 30],
    ]);
    expect(await listed('venv', '--depth', '1')).toEqual([
      ['scratchpad/venv', undefined],
      ['scratchpad/venv/lib', 30],
    ]);
    expect((await box.cr('snapshots', 'ls', ID, '--depth', '0')).code).toBe(2);
  });

  test('log follows one file, and leaves out snapshots that changed nothing', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'one', 'scratchpad/b': 'b' });
    await box.saved({ 'scratchpad/b': 'changed' });
    box.transcript([{ type: 'user', customTitle: 'A new title' }]);
    await box.cr('save');
    await box.saved({ 'scratchpad/a': 'three' });
    const rows = async (...words) => (await box.cr('snapshots', 'log', ID, ...words)).stdout.match(/^\d+/gm);
    expect([await rows(), await rows('a')]).toEqual([
      ['4', '2', '1'],
      ['4', '1'],
    ]);
  });

  test('find shows the matching line, in any case with -i, and keeps to a project', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/run.log': 'start\nError: \x1b[2J Timeout\nend\n' });
    writeTree(box.homeOf(OTHER_ID, box.home), { 'scratchpad/other.log': 'timeout' });
    await box.cr('save', '--all');
    const { stdout } = await box.cr('snapshots', 'find', '--grep', 'timeout', '-i', '--project', '.');
    expect(stdout).toContain('scratchpad/run.log\n    Error: \\x1b[2J Timeout\n');
    expect(stdout).not.toContain('other.log');
    expect((await box.json('snapshots', 'find', '--grep', 'timeout')).hits).toMatchObject([
      { id: OTHER_ID, line: 'timeout' },
    ]);
  });
});

test('promise 8: a restore gives the age of a file that is older or unfinished, and its spare can be fetched', async ({
  box,
  expect,
}) => {
  await box.saved({ 'scratchpad/out/a': 'whole', 'scratchpad/out/b': 'half' });
  await amend(storeOf(box), {}, async ({ draft, entries }) => {
    const [a, b] = entries.filter(({ type }) => type === 'file');
    const spare = async (entry, state) => ({
      ...entry,
      state,
      size: state.length,
      chunks: await draft.addContent([Buffer.from(state)]),
    });
    const spares = [await spare(a, 'torn'), await spare(b, 'earlier')];
    return {
      entries: [...entries.filter((entry) => entry !== b), { ...b, writing: true }, ...spares],
      fields: { cause: 'checkpoint' },
    };
  });
  const { stderr } = await box.cr('restore', ID, 'out', '--to', 'all');
  expect(stderr).toMatch(/out\/a: .*last whole version, written \d+\w ago\n.*\n.*out\/b: .*being written, \d+\w ago/);
  expect(readTree(`${box.project}/all`)).toEqual({ 'scratchpad/out/a': 'whole', 'scratchpad/out/b': 'half' });
  for (const command of stderr.match(/cr restore .*/g)) await box.sh(command);
  expect(readTree(`${box.session}/scratchpad/out`)).toEqual({
    a: 'whole',
    b: 'half',
    'torn.a': 'torn',
    'earlier.b': 'earlier',
  });
});

describe.concurrent('messages that lead somewhere', () => {
  test("a file's name suggests find, a prompt quoting, and an empty restore the snapshot with files", async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    await box.saved({ 'scratchpad/a': null });
    expect((await box.cr('restore', 'data/results.csv')).stderr).toContain('`cr snapshots find results.csv`');
    expect((await box.cr('save', 'the', 'results')).stderr).toContain("quote it: cr 'save the results'");
    expect((await box.cr('restore', ID)).stderr).toContain('cr restore 11111111 --at 1');
  });

  test('what two sessions run into is explained once, and CR_DEBUG adds the stack', async ({ box, expect }) => {
    for (const id of [ID, OTHER_ID]) writeTree(box.homeOf(id), { 'scratchpad/a': 'a' });
    const env = { CR_STORE: `${box.bin}/cr/store` };
    const lines = (await box.cr('save', { env })).stderr.trimEnd().split('\n');
    expect([lines.filter((line) => line.includes('NOT saved')).length, new Set(lines).size]).toEqual([2, lines.length]);
    expect((await box.cr('snapshots', 'ls', 'nothing', { env: { CR_DEBUG: '1' } })).stderr).toMatch(
      /^ +at .*lookup\.ts:\d+/m,
    );
  });
});
