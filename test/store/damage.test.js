import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { REPO, removeTree } from '../../scripts/sandbox.mjs';
import { CrError } from '../../src/base/errors.ts';
import { Draft } from '../../src/store/draft.ts';
import { folderEntry } from '../../src/store/entry.ts';
import { History, openNewest } from '../../src/store/history.ts';
import { readHead, readManifest } from '../../src/store/manifest.ts';
import { PackWriter } from '../../src/store/packs/pack-writer.ts';
import { prune } from '../../src/store/prune.ts';
import { seal, sha256 } from '../../src/store/seal.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, test, testWith } from '../helpers/box.js';
import { restoreNow, saveNow, storeOf } from '../helpers/store.js';
import { describeTree, filesOf, flipByte, noise, readTree, writeTree } from '../helpers/tree.js';

const text = (size, seed) => noise(size, seed).toString('hex');
const FIRST = { 'scratchpad/old': text(400, 1) };
const SECOND = { ...FIRST, 'scratchpad/small': text(400, 2), 'scratchpad/large': text(1_600_000, 3) };
const HARMS = {
  flipped: (file) => flipByte(file),
  truncated: (file) => fs.truncateSync(file, fs.statSync(file).size >> 1),
  removed: (file) => fs.rmSync(file),
};

describe.concurrent.for(['.pack', '.list', '.snapshot'])('the newest %s file', (ending) => {
  test.for(Object.keys(HARMS))(
    'when %s, is reported, yields no wrong byte, and is repaired from the live files',
    async (harm, { box, expect }) => {
      await box.saved(FIRST);
      await box.saved({
        'scratchpad/small': SECOND['scratchpad/small'],
        'scratchpad/large': SECOND['scratchpad/large'],
      });
      HARMS[harm](filesOf(box.sessionStore, ending).at(-1));

      const report = await box.cr('snapshots', 'verify');
      expect(report.code).toBe(1);
      expect(report.stdout).toMatch(
        ending === '.pack' ? /scratchpad\/large \(snapshot 2\): its stored data/ : /snapshot 2 is (damaged|missing)/,
      );
      const restored = await box.cr('restore', ID, '--to', 'out');
      expect(restored.code).toBe(3);
      expect(restored.stderr).toMatch(ending === '.pack' ? /not restored: scratchpad\/large/ : /snapshot 1/);
      const survivors =
        ending === '.pack' && harm !== 'removed' ? ['scratchpad/old', 'scratchpad/small'] : ['scratchpad/old'];
      expect(readTree(`${box.project}/out`)).toEqual(Object.fromEntries(survivors.map((name) => [name, SECOND[name]])));

      await box.cr('save');
      expect((await box.cr('restore', ID, '--to', 'out')).code).toBe(0);
      expect(readTree(`${box.project}/out`)).toEqual(SECOND);
      await box.cr('snapshots', 'prune', '--damaged', '--yes');
      expect((await box.cr('snapshots', 'verify')).code).toBe(0);
    },
  );
});

test('damage that could not be repaired is not built on when the same bytes come again', async ({ box }) => {
  await box.saved(FIRST);
  flipByte(filesOf(box.sessionStore, '.pack')[0]);
  box.wipe();
  await box.cr('restore', ID);
  writeTree(box.session, { 'scratchpad/other': 'x' });
  expect(await box.cr('save')).toMatchObject({ code: 3, stderr: expect.stringContaining('1 file is damaged') });
  await box.saved(FIRST);
  expect(await box.stored('old')).toBe(FIRST['scratchpad/old']);
});

test('a store file that is only unreadable for now is neither removed nor passed over', async ({ box }) => {
  box.dropRoot();
  for (const name of ['kept', 'token'])
    await box.sh(`mkdir -p ${box.session}; echo ${name} > ${box.session}/${name}; cr save`);
  await box.sh(`echo more > ${box.session}/more`);
  for (const [file, args] of [
    [filesOf(box.sessionStore, '.pack')[0], ['snapshots', 'forget', ID, 'token', '--yes']],
    [filesOf(box.sessionStore, '.snapshot')[1], ['save']],
  ]) {
    const before = describeTree(box.store);
    fs.chmodSync(file, 0);
    expect(await box.cr(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining('EACCES') });
    fs.chmodSync(file, 0o600);
    expect(describeTree(box.store)).toEqual(before);
  }
});

test('a flipped byte anywhere in a small store is noticed', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'some text' });
  await saveNow(storeOf(box), box.session);
  for (const { file, kind } of storeOf(box).files()) {
    for (let at = 0; at < fs.statSync(file).size; at += 3) {
      flipByte(file, at);
      const { problems, files } = await verify(storeOf(box));
      expect(problems.length + files.length, `${kind} byte ${at}`).toBeGreaterThan(0);
      flipByte(file, at);
    }
  }
});

test('prune stops at a manifest that it cannot read, and a newer format is refused', async ({ box }) => {
  await box.saved(FIRST);
  await box.saved(SECOND);
  const newest = storeOf(box).fileFor(2, 'snapshot');
  const newer = seal({ ...readManifest(storeOf(box), 2), format: 99 });
  for (const [content, message] of [
    ['garbage', /not pruned/],
    [newer, /format 99.*\n.*Upgrade/],
  ]) {
    fs.writeFileSync(newest, content);
    const before = describeTree(box.store);
    expect((await box.cr('snapshots', 'prune', '--older-than', '0s', '--yes')).stderr).toMatch(message);
    expect(describeTree(box.store)).toEqual(before);
  }
  for (const args of [['save'], ['restore', ID], ['snapshots', 'prune', '--damaged', '--yes']])
    expect((await box.cr(...args)).stderr).toContain('Upgrade cr');
  expect(fs.readFileSync(newest, 'utf8')).toBe(newer);
});

test('promise 7, contained: fuzzed manifests and listings cause no crash and no write outside the target', async ({
  box,
}) => {
  writeTree(box.session, { 'scratchpad/d/a': 'text', 'scratchpad/l': { link: box.project } });
  await saveNow(storeOf(box), box.session);
  const sessionStore = storeOf(box);
  const { manifest, entries } = await openNewest(sessionStore);
  const escapes = fc.constantFrom(
    '../x',
    `${box.project}/x`,
    'scratchpad/l/x',
    'scratchpad/l',
    'scratchpad/d',
    'scratchpad/../../x',
    'link',
    'dir',
    'file',
    box.project,
    -1,
    2 ** 53,
  );
  const value = fc.oneof(escapes, escapes, fc.jsonValue({ maxDepth: 2 }));
  const edits = (keys) => fc.array(fc.tuple(fc.nat(9), fc.constantFrom(...keys), value), { maxLength: 2 });
  const target = path.join(box.home, 'deep/target');
  const property = fc.asyncProperty(
    edits(['path', 'path', 'path', 'target', 'hardlink', ...Object.keys(entries[0])]),
    fc.oneof(fc.constant([]), edits(Object.keys(manifest))),
    async (entryEdits, manifestEdits) => {
      const fuzzed = structuredClone(entries);
      for (const [index, key, to] of entryEdits) fuzzed[index % fuzzed.length][key] = to;
      const [number, json] = [2, Buffer.from(JSON.stringify(fuzzed))];
      const list = new PackWriter(sessionStore, 'list');
      await list.add(sha256(json), json);
      await list.finish(number);
      const forged = {
        ...manifest,
        number,
        parts: [{ chunks: [sha256(json)], first: '' }],
        ...Object.fromEntries(manifestEdits.map(([, ...edit]) => edit)),
      };
      fs.writeFileSync(sessionStore.fileFor(number, 'snapshot'), seal(forged));
      for (const action of [
        () => restoreNow(sessionStore, target, { replace: 'nothing' }),
        () => verify(sessionStore),
        () => prune(sessionStore, { dryRun: true }),
      ]) {
        await action().catch((error) => expect(error).toBeInstanceOf(CrError));
      }
      expect([
        fs.readdirSync(box.project),
        fs.readdirSync(path.dirname(target)).filter((name) => name !== 'target'),
      ]).toEqual([[], []]);
      removeTree(target);
      for (const stored of sessionStore.files()) if (stored.number > 1) fs.rmSync(stored.file);
    },
  );
  fs.mkdirSync(target, { recursive: true });
  await fc.assert(property, { seed: 6, numRuns: 300 });
});

test.for(['written-by-node-zlib', 'written-by-zstd-codec'])(
  'a store of format 1, %s, opens whole and takes new saves',
  async (name, { box }) => {
    fs.cpSync(path.join(REPO, 'test/fixtures/store-v1', name), box.store, { recursive: true });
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
    expect(await box.json('snapshots', 'verify')).toMatchObject({ ok: true });
    expect(readHead(storeOf(box)).manifest).toMatchObject({ format: 2, number: 3 });
    expect([await box.stored('new'), await box.stored('twin')]).toEqual(['new', 'two\n']);
  },
);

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

test('verify names a path that lies beneath something that is not a folder', async ({ box }) => {
  const entries = [{ ...folderEntry('a'), type: 'link', target: 'x' }, folderEntry('a/b')];
  await new Draft(new History(storeOf(box)), readHead(storeOf(box))).commit(entries, { cause: 'manual' });
  expect((await verify(storeOf(box))).problems).toEqual(['snapshot 1 has a/b beneath something that is not a folder']);
});
