import fs from 'node:fs';
import path from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { REPO } from '../../../scripts/sandbox.mjs';
import { restoreSession } from '../../../src/session/restore/restore.ts';
import { saveSession } from '../../../src/session/save.ts';
import { planExport } from '../../../src/session/transfer/export.ts';
import { importSession } from '../../../src/session/transfer/import.ts';
import { exportArchive } from '../../../src/snapshot/archive/export.ts';
import { isCurrent } from '../../../src/store/entry.ts';
import { openNewest } from '../../../src/store/history.ts';
import { SessionStore } from '../../../src/store/session-store.ts';
import { ID, test, testWith, until } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { describeTree, noise, readTree, writeTree } from '../../helpers/tree.js';

/** A machine with its own store, config folder and temp root. */
class Machine {
  constructor(box, name, config) {
    const [dir, root] = [path.join(box.home, name), path.join(box.tmp, name, path.basename(box.root))];
    const slug = dir.replace(/[^a-zA-Z0-9]/g, '-');
    this.context = contextOf(box, {
      config,
      store: `${dir}/store`,
      configDir: `${dir}/claude`,
      cwd: dir,
      slug,
      root,
      roots: [root],
    });
    this.folder = path.join(root, slug, ID);
    this.transcript = `projects/${slug}/${ID}.jsonl`;
    fs.mkdirSync(root, { recursive: true });
  }

  async work(files, conversation = {}) {
    writeTree(this.folder, files);
    writeTree(this.context.configDir, conversation);
    await saveSession(this.context, ID, { intent: { kind: 'manual', isVouched: true } });
  }

  open(area) {
    return openNewest(new SessionStore(this.context.store, ID), [], area);
  }

  async export(withConversation, edit = (contents) => contents) {
    const { history, manifest, entries } = await this.open();
    const contents = await planExport(
      this.context,
      { history, manifest, tree: entries.filter(isCurrent) },
      withConversation,
    );
    return buffer(exportArchive(history, edit(contents)));
  }

  import(archive) {
    return importSession(this.context, () => Readable.from([archive]), this.context.cwd);
  }

  async restored() {
    expect((await restoreSession(this.context, ID, this.folder)).failed).toEqual([]);
    return readTree(this.folder);
  }

  conversation() {
    return readTree(this.context.configDir);
  }
}

const machines = (box, config) => [new Machine(box, 'a'), new Machine(box, 'b', config)];
const TASK = `tasks/${ID}/1.json`;
const JOB = 'jobs/11111111/tmp/result';

describe('promise 9, a session moves', () => {
  test('from A to B and back, with its side files and its job', async ({ box }) => {
    const [a, b] = machines(box);
    const plan = { 'plans/otter.md': 'plan', [`file-history/${ID}/x`]: 'x', [JOB]: 'job' };
    await a.work({ 'scratchpad/f': 'one' }, { [a.transcript]: '{"slug":"otter"}\n', [TASK]: 'open', ...plan });
    expect(await b.import(await a.export(true))).toMatchObject({ transcript: 'imported', conflicts: [] });
    expect(b.conversation()).toEqual({ [b.transcript]: '{"slug":"otter"}\n', [TASK]: 'open', ...plan });
    await b.restored();
    await b.work({ 'scratchpad/f': 'two' }, { [b.transcript]: '{"slug":"otter"}\nmore\n', [TASK]: 'done' });

    expect(await a.import(await b.export(true))).toMatchObject({ transcript: 'imported', relation: 'newer' });
    expect(a.conversation()).toEqual({ [a.transcript]: '{"slug":"otter"}\nmore\n', [TASK]: 'done', ...plan });
    expect(await a.restored()).toEqual({ 'scratchpad/f': 'two' });
  });

  test('promise 3: what B deleted does not come back on A, unless A has changed it since', async ({ box }) => {
    const [a, b] = machines(box);
    await a.work({
      'scratchpad/kept': 'k',
      'scratchpad/old/gone': 'g',
      'scratchpad/edited': 'one',
      'scratchpad/moved': 'm',
      'scratchpad/draft': 'd',
    });
    await b.import(await a.export(false));
    await b.restored();
    await b.work({
      'scratchpad/old': null,
      'scratchpad/edited': null,
      'scratchpad/moved': null,
      'scratchpad/draft': null,
    });
    const deletedBy = Date.now() + 1;
    await until(() => fs.utimesSync(box.home, 0, 0) ?? fs.statSync(box.home).ctimeMs > deletedBy);
    fs.utimesSync(`${a.folder}/scratchpad/draft`, 1, 1);
    fs.renameSync(`${a.folder}/scratchpad/draft`, `${a.folder}/scratchpad/moved`);
    await a.work({ 'scratchpad/edited': 'two' });
    expect(await a.import(await b.export(false))).toMatchObject({
      replaced: ['scratchpad/old/gone'],
      before: expect.any(Number),
    });
    expect(await a.restored()).toEqual({ 'scratchpad/kept': 'k', 'scratchpad/edited': 'two', 'scratchpad/moved': 'd' });
  });

  test('an archive does not displace a longer conversation that only the store still has', async ({ box }) => {
    const [a] = machines(box);
    await a.work({}, { [a.transcript]: 'one\n' });
    const old = await a.export(true);
    await a.work({}, { [a.transcript]: 'one\ntwo\n' });
    writeTree(a.context.configDir, { projects: null });
    expect(await a.import(old)).toMatchObject({ transcript: 'kept', relation: 'other' });
    expect(a.conversation()).toEqual({ [a.transcript]: 'one\ntwo\n' });
  });

  test('a conversation that only the store has is exported, and need not be stored where it arrives', async ({
    box,
  }) => {
    const [a, b] = machines(box, { keepConversations: false });
    await a.work({ 'scratchpad/f': 'one' }, { [a.transcript]: 'one\n' });
    writeTree(a.context.configDir, { projects: null });
    await b.import(await a.export(true));
    expect([b.conversation(), (await b.open('attached')).entries]).toEqual([{ [b.transcript]: 'one\n' }, []]);
  });

  test('the commands take a conversation that was never saved, and name the session and what is missing', async ({
    box,
  }) => {
    box.transcript([{ customTitle: 'Night run' }]);
    const options = { env: { CR_STORE: `${box.home}/b/store`, CLAUDE_CONFIG_DIR: `${box.home}/b/claude` } };
    const piped = await box.cr('snapshots', 'export', '11111111', '--with-transcript', '-o', '-');
    expect((await box.cr('snapshots', 'import', '-', { ...options, input: piped.bytes })).stdout).toMatch(
      /"Night run".*and its conversation/,
    );

    box.configure({ maxFileSize: 100 });
    writeTree(box.session, { 'scratchpad/small': 's', 'scratchpad/large': noise(200) });
    await box.cr('save', ID);
    expect((await box.cr('snapshots', 'export', ID, '-o', 'x')).stderr).toContain('The conversation was left out');
    expect((await box.cr('snapshots', 'import', 'x', options)).stderr).toContain(
      'left out of the export: scratchpad/large',
    );
  });

  test('an export of format 1 still imports', async ({ box }) => {
    const [, b] = machines(box);
    await b.import(fs.readFileSync(path.join(REPO, 'test/fixtures/export-v1/with-transcript.tar.zst')));
    expect(await b.restored()).toEqual({
      'scratchpad/a.txt': 'one\n',
      'scratchpad/twin': 'one\n',
      'scratchpad/d/日本語': 'two\n',
    });
    expect([box.read(b.folder, 'tasks/a1.output'), b.conversation()[b.transcript]]).toEqual([
      '{"sub":1}\n',
      expect.stringContaining('an old export'),
    ]);
  });

  test.for([
    ['settings', ({ extras: [extra] }) => ({ extras: [{ ...extra, name: 'settings.json' }] })],
    [
      'another session',
      ({ extras: [extra] }) => ({ extras: [{ ...extra, name: extra.name.replace('1111', '2222') }] }),
    ],
    [
      'a file of its own in the conversation',
      ({ entries }) => ({ entries: [{ ...entries[1], path: '.cr-conversation/x' }] }),
    ],
  ])('promise 7: an archive that names %s is refused', async ([, edit], { box }) => {
    const [a, b] = machines(box);
    await a.work({ 'scratchpad/f': 'one' }, { [a.transcript]: 'one\n' });
    const archive = await a.export(true, (contents) => ({ ...contents, ...edit(contents) }));
    await expect(b.import(archive)).rejects.toThrow('no part of');
    expect(readTree(b.context.cwd)).toEqual({});
  });
});

describe('promise 8, an import joins what is here', () => {
  test.for([
    ['a file', { 'scratchpad/x/in': 'old' }, { 'scratchpad/x': 'new' }],
    ['a folder', { 'scratchpad/x': 'old' }, { 'scratchpad/x/in': 'new' }],
  ])('where a path has become %s, the newer wins from either side', async ([, older, newer], { box }) => {
    const [a, b] = machines(box);
    writeTree(a.folder, older);
    fs.utimesSync(path.join(a.folder, Object.keys(older)[0]), 1000, 1000);
    await a.work({});
    await b.work(newer);
    const archives = [await a.export(), await b.export()];
    expect((await b.import(archives[0])).conflicts).not.toEqual([]);
    expect((await a.import(archives[1])).conflicts).toEqual([]);
    for (const machine of [a, b]) {
      fs.rmSync(machine.folder, { recursive: true });
      expect(await machine.restored()).toEqual(newer);
    }
  });

  testWith('sqlite3', 'git')(
    'an old log and an old ref do not outlive a newer database and repository',
    async ({ box }) => {
      const [a, b] = machines(box);
      const run = async (machine, script) => {
        writeTree(machine.folder, { 'scratchpad/': '' });
        const commit = 'commit() { git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m $1; }';
        return (await box.sh(`${commit}; ${script}`, { cwd: `${machine.folder}/scratchpad` })).stdout;
      };
      await run(
        a,
        `git init -qb main --template=; commit one; sqlite3 r.db 'pragma journal_mode=wal' '.dbconfig no_ckpt_on_close on' 'create table t(v)' 'insert into t values(1)'`,
      );
      await a.work({});
      const first = await a.export();
      await b.import(first);
      await b.restored();
      await run(b, `commit two; git pack-refs --all; sqlite3 r.db 'insert into t values(2)'`);
      await b.work({});
      await a.import(await b.export());
      await b.import(first);
      for (const machine of [a, b]) {
        await machine.restored();
        expect(await run(machine, "git log --format=%s; sqlite3 r.db 'select count(*) from t'")).toBe('two\none\n2\n');
      }
    },
  );

  test('promise 6: what a save had not come to is still named after an import, until it comes', async ({ box }) => {
    const [a, b] = machines(box);
    await a.work({ 'scratchpad/note': 'one' });
    await b.import(await a.export(false, (contents) => ({ ...contents, pending: ['scratchpad/large'] })));
    expect((await b.open()).manifest.pending).toEqual(['scratchpad/large']);
    await a.import(await b.export());
    expect((await a.open()).manifest.pending).toEqual(['scratchpad/large']);
    await a.work({ 'scratchpad/large': 'here now' });
    await b.import(await a.export());
    expect((await b.open()).manifest.pending).toBeUndefined();
  });

  test('folders and files from Windows get usable modes', async ({ box }) => {
    const [a, b] = machines(box);
    await a.work({ 'scratchpad/d/f': 'one' });
    const asOnWindows = (contents) => ({
      ...contents,
      entries: contents.entries.map((entry) => ({ ...entry, mode: 0o666 })),
    });
    await b.import(await a.export(false, asOnWindows));
    await b.restored();
    expect(Object.values(describeTree(b.folder)).map(({ mode }) => mode)).toEqual([0o700, 0o700, 0o644]);
  });
});

describe('an archive that was packed again', () => {
  testWith('zstd', 'pzstd').for([
    'zstd -dc a | pzstd -qc -p 2',
    'zstd -dc a | zstd -19 --no-check',
    'zstd -dc a | gzip',
    'mkdir x; zstd -dc a | tar xf - -C x; tar cf - -C x .',
    'mkdir x; zstd -dc a | tar xf - -C x; tar cf - -C x scratchpad .cr-export | zstd',
    'mkdir x; zstd -dc a | tar xf - -C x; echo view | tee x/.DS_Store x/scratchpad/.DS_Store > ._x; tar cf - ._x x',
    'mkdir x; zstd -dc a | tar xf - -C x; mv x/scratchpad/caf\u00e9 x/t; mv x/t x/scratchpad/cafe\u0301; tar cf - ./x',
  ])('by `%s` is read', async (script, { box }) => {
    const [a, b] = machines(box);
    writeTree(a.folder, {
      'scratchpad/日本': noise(300_000),
      'scratchpad/中文': '\0'.repeat(300_000),
      'scratchpad/empty': '',
      'scratchpad/caf\u00e9': 'accent',
    });
    fs.linkSync(`${a.folder}/scratchpad/日本`, `${a.folder}/scratchpad/twin`);
    await a.work({ 'scratchpad/link': { link: 'twin' } }, { [a.transcript]: 'one\n' });
    writeTree(box.project, { a: await a.export(true) });
    expect(await b.import((await box.sh(script)).bytes)).toMatchObject({ transcript: 'imported' });
    expect(await b.restored()).toEqual(readTree(a.folder));
  });

  testWith('zstd')(
    'is read without a saved .DS_Store that the Finder has rewritten, and with no other change',
    async ({ box }) => {
      const [a, b] = machines(box);
      await a.work({ 'scratchpad/.DS_Store': 'old', 'scratchpad/f': 'one' });
      writeTree(box.project, { a: await a.export() });
      const repacked = async (name) =>
        (await box.sh(`mkdir -p x; zstd -dc a | tar xf - -C x; echo new view > x/scratchpad/${name}; tar cf - x`))
          .bytes;
      await b.import(await repacked('.DS_Store'));
      expect(await b.restored()).toEqual({ 'scratchpad/f': 'one' });
      await expect(b.import(await repacked('f'))).rejects.toThrow('does not match');
    },
  );

  test.for([
    ['a zip', '504b0304140000000800'],
    ['an xz', 'fd377a585a000004e6d6'],
    ['a bzip2', '425a6839314159265359'],
  ])('as %s file is named for that', async ([name, start], { box }) => {
    await expect(machines(box)[0].import(Buffer.from(start, 'hex'))).rejects.toThrow(`it is ${name} file`);
  });

  test.for([0, 1])(
    'with a huge window is refused before it is decompressed, after %i sound frames',
    async (frames, { box }) => {
      const [a, b] = machines(box);
      await a.work({ 'scratchpad/f': 'one' });
      const huge = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 20 << 3, 0x02, 0x00, 0x10, 0]);
      await expect(b.import(Buffer.concat(frames ? [await a.export(), huge] : [huge]))).rejects.toThrow(
        'window of 1.0 GiB',
      );
    },
  );
});
