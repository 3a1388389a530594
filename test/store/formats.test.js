import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { REPO } from '../../scripts/sandbox.mjs';
import { readHead } from '../../src/store/manifest.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, test, testWith } from '../helpers/box.js';
import { newestFiles, storeOf } from '../helpers/store.js';
import { noise, readTree } from '../helpers/tree.js';

const text = (size, seed) => noise(size, seed).toString('hex');
const FIRST = { 'scratchpad/old': text(400, 1) };
const SECOND = { ...FIRST, 'scratchpad/small': text(400, 2), 'scratchpad/large': text(1_600_000, 3) };

function open(box, name) {
  fs.cpSync(path.join(REPO, 'test/fixtures', name), box.store, { recursive: true });
  // A restore also refills the folders that a snapshot remembers, if their temp folder exists.
  for (const { dir } of readHead(storeOf(box)).manifest.homes)
    expect(fs.existsSync(path.resolve(dir, '../../..')), dir).toBe(false);
}

test.for(['store-v1/written-by-node-zlib', 'store-v1/written-by-zstd-codec', 'store-v2'])(
  '%s opens whole and takes new saves',
  async (name, { box }) => {
    open(box, name);
    expect(await box.json('snapshots', 'verify')).toMatchObject({ ok: true, sessions: [{ snapshots: 2 }] });
    await box.cr('restore', 'the fixture', '--to', 'out');
    expect(readTree(`${box.project}/out`)).toEqual({
      'scratchpad/a.txt': 'two\n',
      'scratchpad/twin': 'two\n',
      'tasks/long.output': 'a line\n'.repeat(200_000),
    });
    expect(fs.readlinkSync(`${box.project}/out/scratchpad/link`)).toBe('a.txt');
    expect((await box.cr('snapshots', 'cat', ID, 'a.txt', '--at', '1')).stdout).toBe('one\n');
    await box.saved({ 'scratchpad/new': 'new' });
    expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
    expect(readHead(storeOf(box)).manifest).toMatchObject({ format: 2, cause: 'manual' });
    expect(await newestFiles(storeOf(box))).toMatchObject({ 'scratchpad/new': 'new', 'scratchpad/twin': 'two\n' });
  },
);

test("store-v2 gives back its conversation, its job's file and its deleted file", async ({ box }) => {
  open(box, 'store-v2');
  await box.cr('restore', ID);
  expect(Object.values(readTree(`${box.home}/.claude`))).toEqual([
    'job\n',
    expect.stringMatching(/the fixture.*\n{"type":"user"}\n$/),
  ]);
  expect(await box.stored('deleted')).toBe('gone\n');
});

testWith('zstd', 'jq')('the recipe in the docs recovers a file without cr', async ({ box }) => {
  await box.saved(FIRST);
  await box.saved(SECOND);
  const [, script] = /```sh\n(# recover[\s\S]*?)```/.exec(
    fs.readFileSync(path.join(REPO, 'docs/store-format.md'), 'utf8'),
  );
  const { stdout, stderr } = await box.start('bash', ['-c', script, 'recover', 'scratchpad/large'], {
    cwd: box.sessionStore,
  }).done;
  expect(stdout === SECOND['scratchpad/large'], stderr).toBe(true);
});
