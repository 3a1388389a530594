// Saves made where case counts, restored on a volume that ignores case and Unicode form.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { test as boxTest, ID, until } from '../helpers/box.js';
import { readTree, writeTree } from '../helpers/tree.js';

const [COMPOSED, DECOMPOSED] = ['caf\u00e9', 'cafe\u0301'];

const test = boxTest.extend({
  volume: async ({ box }, use) => {
    const [backing, volume] = ['backing', 'volume'].map((name) => path.join(box.dir, name));
    writeTree(box.dir, { 'backing/mounted/': '', 'volume/': '' });
    box.start('/usr/bin/python3', [fileURLToPath(new URL('ignoring-case.py', import.meta.url)), backing, volume]);
    await until(() => fs.existsSync(path.join(volume, 'MOUNTED')), 'the volume to be mounted');
    await use(volume);
    await box.start('/usr/bin/fusermount3', ['-uz', volume]).done;
  },
});

/** Saves the files, with each one a day newer than the one before. */
async function saveOldestFirst(box, files) {
  for (const [day, [name, content]] of Object.entries(files).entries()) {
    writeTree(box.session, { [name]: content });
    fs.lutimesSync(path.join(box.session, name), 1e9 + day * 86400, 1e9 + day * 86400);
  }
  await box.saved({});
}

/** From now on the temp root is on the volume. Returns the session's folder there. */
function moveTempRoot(box, volume) {
  box.wipe();
  box.env.CLAUDE_CODE_TMPDIR = volume;
  box.root = path.join(volume, path.basename(box.root));
  return path.join(box.root, path.basename(path.dirname(box.session)), ID);
}

test.for([
  ['README', 'readme'],
  ['readme', 'README'],
  [COMPOSED, DECOMPOSED],
  [DECOMPOSED, COMPOSED],
  ['Data/a', 'data/a'],
])(
  '6: of %j and the newer %j, the newer is restored and the other is named',
  async ([older, newer], { box, volume }) => {
    await saveOldestFirst(box, { [`scratchpad/${older}`]: 'older', [`scratchpad/${newer}`]: 'newer', 'tasks/b': 'b' });
    const { code, stderr } = await box.cr('restore', ID, '--to', `${volume}/to`);
    expect(Object.values(readTree(`${volume}/to`))).toEqual(['newer', 'b']);
    expect(code).toBe(3);
    expect(stderr).toContain(older);
    expect(await box.stored(`scratchpad/${older}`)).toBe('older');
  },
);

test('6: two folders are not merged in silence', async ({ box, volume }) => {
  await saveOldestFirst(box, { 'scratchpad/Data/a': 'a', 'scratchpad/data/b': 'b' });
  const { stderr } = await box.cr('restore', ID, '--to', `${volume}/to`);
  expect(box.read(volume, 'to/scratchpad/data/b')).toBe('b');
  expect(stderr).toMatch(/scratchpad\/[Dd]ata/);
});

test.for([
  ['Out', 'out'],
  ['out', 'Out'],
])('7: a link %j does not lead the files of the folder %j elsewhere', async ([link, folder], { box, volume }) => {
  await saveOldestFirst(box, { [`scratchpad/${folder}/a`]: 'a', [`scratchpad/${link}`]: { link: box.project } });
  expect((await box.cr('restore', ID, '--to', `${volume}/to`)).code).toBe(3);
  expect(fs.readdirSync(box.project)).toEqual([]);
});

test('3: a resume restores the newer of two names, tells the agent, and keeps the other', async ({ box, volume }) => {
  await saveOldestFirst(box, { 'scratchpad/NOTES': 'older', 'scratchpad/notes': 'newer' });
  moveTempRoot(box, volume);
  const { stdout } = await box.agent('cat "$SCRATCH/notes"', ['-p', 'x', '--resume', ID]).done;
  expect(stdout).toBe('newer');
  expect(box.told()).toContain('NOTES');
  expect([await box.stored('scratchpad/NOTES'), await box.stored('scratchpad/notes')]).toEqual(['older', 'newer']);
});

test('4: newer work under another spelling is not overwritten, and wins after the next wipe', async ({
  box,
  volume,
}) => {
  await saveOldestFirst(box, { 'scratchpad/NOTES': 'older' });
  const folder = moveTempRoot(box, volume);
  writeTree(folder, { 'scratchpad/notes': 'newer' });
  await box.cr('restore', ID);
  expect(readTree(folder)).toEqual({ 'scratchpad/notes': 'newer' });
  await box.cr('save', ID);
  box.wipe();
  await box.cr('restore', ID);
  expect(readTree(folder)).toEqual({ 'scratchpad/notes': 'newer' });
});

test('5: a file whose name changed only in case comes back under its new name', async ({ box, volume }) => {
  const folder = moveTempRoot(box, volume);
  await box.agent('echo one > "$SCRATCH/notes"').done;
  await box.agent('mv "$SCRATCH/notes" "$SCRATCH/a" && mv "$SCRATCH/a" "$SCRATCH/NOTES"', ['--resume', ID]).done;
  box.wipe();
  expect(await box.cr('restore', ID)).toMatchObject({ code: 0 });
  expect(readTree(folder)).toEqual({ 'scratchpad/NOTES': 'one\n' });
});

test('a project is one project however its path is spelled', async ({ box, volume }) => {
  moveTempRoot(box, volume);
  const cwd = path.join(volume, `My-${DECOMPOSED}`);
  fs.mkdirSync(cwd);
  // A shell that was given the path in another case passes that spelling on to claude.
  const slug = path.join(volume, `my-${COMPOSED}`).replace(/[^a-zA-Z0-9]/g, '-');
  const folder = path.join(box.root, slug, ID);
  writeTree(folder, { 'scratchpad/a': 'a' });
  expect(await box.cr('save', { cwd })).toMatchObject({ code: 0 });
  const { sessions } = await box.json('snapshots', '--project', path.join(volume, `MY-${COMPOSED}`));
  expect(sessions.map(({ id }) => id)).toEqual([ID]);

  fs.rmSync(folder, { recursive: true });
  box.claudeIs(`cat "${folder}/scratchpad/a"`);
  expect((await box.cr('-p', 'x', '--resume', ID, { cwd })).stdout).toBe('a');
  expect((await box.cr('snapshots', 'path', ID, { cwd })).stdout).toBe(`${folder}\n`);
});
