import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { REPO } from '../../scripts/sandbox.mjs';
import { COMMANDS } from '../../src/cli/command-table.ts';
import { ID, test } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

describe.concurrent('cr setup', () => {
  test('hooks keeps a linked dotfile a link, backs it up, and --remove gives the same bytes back', async ({
    box,
    expect,
  }) => {
    const original = '\ufeff{\r\n\t"model": "é",\r\n\t"hooks": {}\r\n}';
    writeTree(box.home, {
      'dotfiles/claude.json': original,
      '.claude/settings.json': { link: '../dotfiles/claude.json' },
    });
    fs.chmodSync(`${box.home}/dotfiles/claude.json`, 0o640);
    expect(box.read((await box.json('setup', 'hooks')).backup)).toBe(original);
    expect(Object.keys(JSON.parse(box.read('dotfiles/claude.json').slice(1)).hooks)).toHaveLength(3);
    expect((await box.json('setup', 'hooks')).changed).toBe(false);
    await box.cr('setup', 'hooks', '--remove');
    expect([box.read('dotfiles/claude.json'), fs.statSync(`${box.home}/dotfiles/claude.json`).mode & 0o777]).toEqual([
      original,
      0o640,
    ]);
    expect(fs.lstatSync(`${box.home}/.claude/settings.json`).isSymbolicLink()).toBe(true);
  });

  test.for([
    ['{\n  "a": 1,\n}', /line 3, column 1/],
    ['{"hooks": []}', /must be an object/],
    ['{"hooks": {}, "hooks": {}}', /twice/],
    ['[]', /one JSON object/],
  ])('hooks leaves %j untouched', async ([text, message], { box, expect }) => {
    writeTree(box.home, { '.claude/settings.json': text });
    expect(await box.cr('setup', 'hooks')).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect([box.read('.claude/settings.json'), fs.readdirSync(`${box.home}/.claude`)]).toEqual([
      text,
      ['settings.json'],
    ]);
  });

  test('check names each problem with its fix', async ({ box, expect }) => {
    expect(await box.cr('setup', 'check')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('0.0.0 (stand-in)'),
    });
    const moved = `${box.home}/new-place/slug/${ID}/scratchpad`;
    writeTree(moved, { a: 'a' });
    writeTree(box.session, { 'scratchpad/a': 'a' });
    box.transcript([{ attachment: { snapshot: { scratchpadDirectory: moved } } }]);
    writeTree(box.home, { [`.claude/sessions/${process.pid}.json`]: JSON.stringify({ sessionId: ID }) });
    const { code, stdout } = await box.cr('setup', 'check');
    expect(code).toBe(3);
    expect(stdout).toMatch(
      /where cr does not look\n.*update cr[\s\S]*unsaved files: 11111111\n.*cr save --all.*\n.*without checkpoints: 11111111\n.*cr setup hooks/,
    );
  });

  test('shell edits nothing, and names the shells that it knows', async ({ box, expect }) => {
    expect((await box.cr('setup', 'shell', 'PowerShell')).stdout).toContain('Set-Alias');
    expect(await box.cr('setup', 'shell', 'csh')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('bash, zsh, fish, powershell'),
    });
    expect(fs.readdirSync(box.home)).toEqual(['project']);
  });
});

const commandsIn = (specs, words = []) =>
  specs
    .filter((spec) => !spec.hidden)
    .flatMap((spec) => {
      const own = [...words, spec.usage.split(' ')[0]];
      return [{ ...spec, words: own }, ...commandsIn(spec.commands ?? [], own)];
    });

test('every command has help with examples', async ({ box, expect }) => {
  for (const { words } of commandsIn(COMMANDS))
    expect((await box.cr(...words, '--help')).stdout).toMatch(/Examples:\n {2}\S/);
});

test("every command's --json has exactly the fields that the docs give", async ({ box, expect }) => {
  const docs = fs.readFileSync(path.join(REPO, 'docs/json.md'), 'utf8');
  const ARGS = {
    restore: [ID],
    log: [ID],
    ls: [ID],
    path: [ID],
    diff: [ID, '1'],
    find: ['a'],
    export: [ID, '-o', 'x'],
    import: ['x'],
    salvage: [ID],
    prune: ['--older-than', '0s', '--dry-run'],
    forget: [ID, 'a', '--yes'],
  };
  const fieldsOf = (value) =>
    value && typeof value === 'object'
      ? Object.entries(value).flatMap(([key, item]) => [...(Array.isArray(value) ? [] : [key]), ...fieldsOf(item)])
      : [];
  box.transcript([]);
  for (const text of ['one', 'two']) await box.saved({ 'scratchpad/a': text, 'scratchpad/b': 'b' });
  for (const { words } of commandsIn(COMMANDS).filter(({ options }) => options?.['--json'])) {
    const documented = new RegExp(`^\\| [^|]*\`${words.join(' ')}\`[^|]* \\| \`(.*?)\` \\|`, 'm')
      .exec(docs)?.[1]
      .match(/\w+/g);
    const printed = fieldsOf(await box.json(...words, ...(ARGS[words.at(-1)] ?? [])));
    expect(new Set(printed), words.join(' ')).toEqual(new Set(documented));
  }
});
