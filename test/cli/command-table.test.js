import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { RCLONE } from '../../scripts/s3-server.mjs';
import { REPO } from '../../scripts/sandbox.mjs';
import { nameOf } from '../../src/cli/command-spec.ts';
import { COMMANDS } from '../../src/cli/command-table.ts';
import { ID, test } from '../helpers/box.js';
import { prompt } from '../helpers/rows.js';

const commandsIn = (specs, words = []) =>
  specs
    .filter((spec) => !spec.hidden)
    .flatMap((spec) => {
      const own = [...words, nameOf(spec)];
      return [{ ...spec, words: own }, ...commandsIn(spec.commands ?? [], own)];
    });

const readDoc = (name) => fs.readFileSync(path.join(REPO, 'docs', name), 'utf8');

const fieldsOf = (value) =>
  value && typeof value === 'object'
    ? Object.entries(value).flatMap(([key, item]) => [...(Array.isArray(value) ? [] : [key]), ...fieldsOf(item)])
    : [];

/** `row` is the command as docs/json.md names it. */
async function expectDocumentedJson({ box, expect }, row, operands = []) {
  const documented = new RegExp(`^\\| [^|]*\`${row}\`[^|]* \\| \`(.*?)\` \\|`, 'm')
    .exec(readDoc('json.md'))?.[1]
    .match(/\w+/g);
  expect(new Set(fieldsOf(await box.json(...row.split(' '), ...operands))), row).toEqual(new Set(documented));
}

const WITH_REMOTE = {
  'setup remote': ['../remote'],
  'snapshots push': [],
  'snapshots --remote': [],
  'snapshots pull': [ID],
  'snapshots verify --remote': [],
};

describe.concurrent('every command', () => {
  test('has help with examples', async ({ box, expect }) => {
    for (const { words } of commandsIn(COMMANDS))
      expect((await box.cr(...words, '--help')).stdout).toMatch(/Examples:\n {2}\S/);
  });

  test('is in the manual, with all its flags', ({ expect }) => {
    const manual = readDoc('commands.md');
    for (const { words, options = {} } of commandsIn(COMMANDS))
      for (const word of [words.at(-1), ...Object.keys(options).map((flags) => /--[\w-]+/.exec(flags)[0])])
        expect(manual).toContain(word);
  });

  test('is completed, as are its flags and sessions', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const offered = async (...words) => (await box.cr('setup', 'complete', '--', ...words)).stdout.match(/^\S+/gm);
    expect(await offered('snapshots')).toEqual(expect.arrayContaining(['show', 'cp', 'push', '--since']));
    expect(await offered('snapshots', 'cp', '--at', '3')).toEqual(expect.arrayContaining(['latest', ID, '--force']));
    expect(await offered('snapshots', '--state')).toContain('cut-off');
    expect(await offered('restore')).toEqual(expect.arrayContaining(['this', '--conversation']));
    expect(await offered('save')).toContain('--free');
  });

  test('has exactly the JSON fields that the docs give', async ({ box, expect }) => {
    const OPERANDS = {
      restore: [ID],
      show: [ID],
      log: [ID],
      ls: [ID],
      path: [ID],
      cp: [ID, 'a', '.'],
      diff: [ID, '1'],
      find: ['a'],
      export: [ID, '-o', 'x'],
      import: ['x'],
      salvage: [ID],
      prune: ['--older-than', '0s', '--dry-run'],
      forget: [ID, 'a', '--yes'],
    };
    box.transcript([prompt('hello')]);
    for (const text of ['one', 'two']) await box.saved({ 'scratchpad/a': text, 'scratchpad/b': 'b' });
    for (const { words } of commandsIn(COMMANDS).filter(({ options }) => options?.['--json'])) {
      if (!(words.join(' ') in WITH_REMOTE))
        await expectDocumentedJson({ box, expect }, words.join(' '), OPERANDS[words.at(-1)]);
    }
    for (const row of ['save --free', 'restore --all']) await expectDocumentedJson({ box, expect }, row);
    await expectDocumentedJson({ box, expect }, 'restore --conversation', [ID]);
    await expectDocumentedJson({ box, expect }, 'snapshots find --conversations', ['--grep', 'hello']);
  });

  test.runIf(process.env.CI || RCLONE)('has them with a remote too', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    fs.mkdirSync(`${box.home}/remote`);
    fs.symlinkSync(RCLONE, `${box.bin}/rclone`);
    for (const [row, operands] of Object.entries(WITH_REMOTE))
      await expectDocumentedJson({ box, expect }, row, operands);
  });
});
