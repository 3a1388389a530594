import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect } from 'vitest';
import { script } from '../claude/real/mock-api.js';
import { ID, test, until } from '../helpers/box.js';
import { describeTree, noise, readTree, writeTree } from '../helpers/tree.js';
import { folderOf, NODE, PACKAGE, PROFILE, STATE, STORE, TEMP, Windows } from './wine.js';

const windows = new Windows();
beforeAll(() => windows.boot(), 300_000);
beforeEach(() => windows.reset());
afterAll(() => windows.shutDown());

const FOLDER = folderOf(ID);
const NOTE = `${FOLDER}\\scratchpad\\日本語.txt`;
const writeNote = ['Write', { file_path: NOTE, content: 'the note' }];
const readNote = ['Read', { file_path: NOTE }];

let prompts = 0;

/** One `-p` run in which the agent makes these tool calls. */
async function play(calls, args, { before = '', start = (...words) => windows.cr(...words) } = {}) {
  const label = `p${++prompts}`;
  const result = await start('-p', `${before}${script(label, calls)}`, ...args);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: `FINISHED ${label}\n` });
  return { ...result, ...windows.mock.plays[label] };
}

async function succeeds(...args) {
  const result = await windows.cr(...args);
  expect(result, result.stderr).toMatchObject({ code: 0 });
  return result.stdout;
}

describe('with the real claude', () => {
  test('work is saved, wiped and back on resume, whatever the length and lines of the prompt', async () => {
    expect((await play([writeNote], ['--session-id', ID])).stderr).toBe('');
    windows.wipe();
    const before = `"one" & %PATH%\n${'long '.repeat(1800)}\n`;
    const { results, told } = await play([readNote], ['--resume', ID], { before });
    expect(results[0]).toContain('the note');
    expect(told).toContain(before);
    expect(told).toContain('Note from cr');
  });

  test('9: the store alone is enough to resume, by the start of the id', async () => {
    await play([writeNote], ['--session-id', ID], { before: 'the first turn\n' });
    windows.wipe();
    fs.rmSync(windows.file(PROFILE, '.claude/projects'), { recursive: true });
    const { results, told } = await play([readNote], ['--resume', ID.slice(0, 8)]);
    expect(results[0]).toContain('the note');
    expect(told).toContain('the first turn');
  });

  const isOurs = ({ command }) => /cr\.cjs|cr-on-hook|claude\.exe/.test(command);
  const allEnd = () => until(() => !windows.box.processes().some(isOurs), 'claude and cr to end');

  async function expectPlainClaudeProtected() {
    const start = (...words) => windows.run('C:\\npm\\claude.cmd', ...words);
    await play([writeNote], ['--session-id', ID], { start });
    await until(async () => (await windows.cr('snapshots', 'cat', ID, '日本語.txt')).stdout === 'the note');
    await allEnd();
    windows.wipe();
    expect((await play([readNote], ['--resume', ID], { start })).results[0]).toContain('the note');
    await allEnd();
  }

  test('hooks alone protect plain claude', async () => {
    await succeeds('setup', 'hooks');
    expect(await succeeds('setup', 'check')).toMatch(/hooks .* they work/);
    await expectPlainClaudeProtected();
  });

  test("hooks outlive the removal of a version manager's Node, with the cr that was installed in it", async () => {
    const [old, next] = ['v22.1.0', 'v24.2.0'].map((version) => `${PROFILE}\\nvm\\${version}`);
    const crIn = (dir, ...args) => windows.run(`${dir}\\node.exe`, `${dir}\\cr\\dist\\cr.cjs`, ...args);
    fs.cpSync(windows.file(PACKAGE), windows.file(old, 'cr'), { recursive: true });
    fs.linkSync(windows.file(NODE), windows.file(old, 'node.exe'));
    expect(await crIn(old, 'setup', 'hooks')).toMatchObject({ code: 0 });
    fs.renameSync(windows.file(old), windows.file(next));
    expect((await crIn(next, 'setup', 'check')).stdout).toMatch(/hooks .* they work/);
    await expectPlainClaudeProtected();

    expect(await crIn(next, 'setup', 'hooks', '--remove')).toMatchObject({ code: 0 });
    expect(fs.readdirSync(windows.file(STATE, 'node'))).toEqual([]);
  });

  test('the claims of a killed cr end with it, whoever gets its process id', async () => {
    const claims = () => fs.readdirSync(windows.file(STATE, 'claims')).filter((name) => name.includes('.watched-'));
    // The wrapper ends its host and itself at once, as the Task Manager would, when the host has a claim.
    const killer = `setInterval(() => {
      const dir = ${JSON.stringify(`${STATE}\\claims`)}, fs = require('fs');
      const claim = fs.existsSync(dir) && fs.readdirSync(dir).find((name) => name.includes('.watched-'));
      // The host ties the claim to its life just after it writes it.
      if (!claim || Date.now() - fs.statSync(dir + '/' + claim).mtimeMs < 200) return;
      fs.writeSync(2, 'killed');
      process.kill(Number(claim.split('-').pop()), 'SIGKILL');
      process.kill(process.pid, 'SIGKILL');
    }, 1).unref();`;
    fs.writeFileSync(windows.file('C:\\killer.cjs'), killer);
    const words = [`${PACKAGE}\\dist\\cr.cjs`, '-p', script('killed', [writeNote]), '--session-id', ID];
    expect((await windows.run(NODE, '-r', 'C:\\killer.cjs', ...words)).stderr).toBe('killed');
    await allEnd();
    await until(() => claims().length === 0, 'its claim to go');
  });
});

describe('commands', () => {
  const FILES = { 'scratchpad/a b.txt': 'one', 'scratchpad/日本語/é.txt': 'two', 'tasks/b1.output': 'three' };
  const LONG = { [`scratchpad/${'deep-folder/'.repeat(30)}file.txt`]: 'beyond 260 characters' };

  async function saved(files = FILES, folder = FOLDER) {
    writeTree(windows.file(folder), files);
    await succeeds('save');
  }

  test('5: a save and a restore keep bytes, times and long paths', async () => {
    const files = { ...FILES, ...LONG, 'scratchpad/big': noise(5e6) };
    writeTree(windows.file(FOLDER), files);
    for (const name of Object.keys(files)) fs.utimesSync(windows.file(FOLDER, name), 1e9, 1e9);
    await saved({ 'scratchpad/empty/': '' });
    const facts = () =>
      Object.entries(describeTree(windows.file(FOLDER))).map(([name, { sha256, mtime }]) => [name, sha256, mtime]);
    const before = facts();
    windows.wipe();
    await succeeds('restore', 'latest');
    expect(facts()).toEqual(before);
    await succeeds('snapshots', 'verify');
    expect(JSON.parse(await succeeds('snapshots', '--project', 'c:\\my app', '--json')).sessions).toHaveLength(1);
  });

  test('a folder under the plain slug of an older claude is saved too', async () => {
    await saved(FILES, `${TEMP}\\claude\\c--My-App\\${ID}`);
    expect(await succeeds('snapshots', 'cat', ID, 'scratchpad\\a b.txt')).toBe('one');
  });

  test('a glob may be typed with backslashes', async () => {
    await saved();
    await succeeds('snapshots', 'cp', ID, '日本語\\*.txt', 'C:\\npm');
    expect(fs.readFileSync(windows.file('C:\\npm\\é.txt'), 'utf8')).toBe('two');
    expect(await succeeds('snapshots', 'find', 'tasks\\*.output')).toContain('b1.output');
  });

  test('freeing and forgetting leave no byte under a non-ASCII path', async () => {
    await saved();
    await succeeds('save', '--all', '--free');
    expect(fs.existsSync(windows.file(FOLDER))).toBe(false);
    expect(fs.readdirSync(windows.file(STORE, 'sessions'))).toEqual([ID]);
    await succeeds('snapshots', 'forget', ID, '--yes');
    expect(fs.readdirSync(windows.file(STORE, 'sessions'))).toEqual([]);
  });

  test('a removal waits for a program that holds a file open', async () => {
    await saved();
    const pack = fs.readdirSync(windows.file(STORE, 'sessions', ID)).find((name) => name.endsWith('.pack'));
    // The flag denies other programs any use of the file. It is let go once cr has been refused.
    const scanner = `const fs = require('fs');
      const fd = fs.openSync(${JSON.stringify(`${STORE}\\sessions\\${ID}\\${pack}`)}, 0x10000000);
      for (const name of ['renameSync', 'unlinkSync']) {
        const real = fs[name];
        fs[name] = (...args) => { try { return real(...args); } catch (error) {
          if (/EPERM|EBUSY|EACCES/.test(error.code)) { fs.closeSync(fd); console.error('held up'); }
          throw error;
        } };
      }`;
    fs.writeFileSync(windows.file('C:\\scanner.cjs'), scanner);
    const forget = [`${PACKAGE}\\dist\\cr.cjs`, 'snapshots', 'forget', ID, '--yes'];
    expect(await windows.run(NODE, '-r', 'C:\\scanner.cjs', ...forget)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('held up'),
    });
    expect(fs.readdirSync(windows.file(STORE, 'sessions'))).toEqual([]);
  });

  test('a suggested command can be pasted into cmd.exe', async () => {
    await saved({ "scratchpad/it's a & b.txt": 'old' });
    await saved({ "scratchpad/it's a & b.txt": 'newer' });
    const { stdout, stderr } = await windows.cr('restore', ID, '--at', '1', '--force');
    const [, words] = /cr (snapshots (?:cat|cp) .*)/.exec(stdout + stderr);
    fs.writeFileSync(windows.file('C:\\paste.cmd'), `@${NODE} ${PACKAGE}\\dist\\cr.cjs ${words}\r\n`);
    expect(await windows.run('C:\\paste.cmd')).toMatchObject({ code: 0, stdout: 'newer' });
  });

  test('an export from Windows is usable on Linux', async ({ box }) => {
    await saved();
    await succeeds('snapshots', 'export', ID, '-o', 'C:\\out.tar.zst');
    expect(await box.cr('snapshots', 'import', windows.file('C:\\out.tar.zst'))).toMatchObject({ code: 0 });
    const to = path.join(box.home, 'to');
    expect(await box.cr('restore', ID, '--to', to)).toMatchObject({ code: 0 });
    expect(readTree(to)).toEqual(FILES);
    for (const [name, { mode, sha256 }] of Object.entries(describeTree(to)))
      expect([name, mode & 0o702]).toEqual([name, sha256 ? 0o600 : 0o700]);
  });

  test('6: in an export from Linux, a name that Windows forbids costs that path alone', async ({ box }) => {
    const forbidden = ['back\\slash', 'a:b', 'what?', 'dot.', 'NUL'];
    const awkward = Object.fromEntries(forbidden.map((name) => [`scratchpad/${name}`, name]));
    writeTree(box.session, { 'scratchpad/README': 'older' });
    fs.utimesSync(path.join(box.session, 'scratchpad/README'), 1e9, 1e9);
    await box.saved({ ...FILES, ...awkward, 'scratchpad/readme': 'newer' });
    await box.cr('snapshots', 'export', ID, '-o', windows.file('C:\\in.tar.zst'));
    await succeeds('snapshots', 'import', 'C:\\in.tar.zst');

    const { code, stderr } = await windows.cr('restore', ID, '--to', 'C:\\awkward');
    expect(readTree(windows.file('C:\\awkward'))).toEqual({ ...FILES, 'scratchpad/readme': 'newer' });
    expect(code).toBe(3);
    for (const name of forbidden) expect(stderr.split('\n').find((line) => line.includes(name))).toContain('Windows');
    expect(stderr).toContain('README');
    expect(await succeeds('snapshots', 'cat', ID, 'scratchpad/a:b')).toBe('a:b');
  });

  test('the demo runs', async () => {
    const { code, stdout, stderr } = await windows.run(NODE, `${PACKAGE}\\scripts\\demo.mjs`);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toContain('verdicts.csv has 50000 lines');
  });
});
