// Runs the README's own lines, as a user who is not root where they can be.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect } from 'vitest';
import packageJson from '../../package.json';
import { REPO, STAND_IN } from '../../scripts/sandbox.mjs';
import { ID, OTHER_ID, test, until } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';
import { cachedProgram, exec, execWith, freshRepository, npmEnv, packed } from './tools.js';

const RELEASES = ['7199ad1', 'e7f3407'];

const README = fs.readFileSync(path.join(REPO, 'README.md'), 'utf8');
const lineTo = (purpose) => new RegExp(`^\\| ${purpose}[^|]* \\| \`(.*)\` \\|$`, 'm').exec(README)[1];

let tarball;
beforeAll(() => {
  tarball = packed();
}, 180_000);

/** A user with Node, npm, claude and the tarball, and no cr yet. Returns a function that types a line for them. */
function newUser(box, programs = {}) {
  box.dropRoot();
  for (const name of ['cr', 'claude']) fs.rmSync(path.join(box.bin, name));
  const npm = fs.realpathSync(exec(REPO, 'sh', '-c', 'command -v npm').trim());
  for (const [name, target] of Object.entries({ npm, claude: STAND_IN, ...programs }))
    fs.symlinkSync(target, path.join(box.bin, name));
  const bins = ['.local/bin', 'npm/bin', 'pnpm/bin', '.bun/bin'].map((dir) => path.join(box.home, dir));
  box.env.PATH = [...bins, box.env.PATH].join(':');
  box.env.PNPM_HOME = path.join(box.home, 'pnpm');
  // As under a version manager, npm's global folder is the user's own. The tarball holds all that it needs.
  writeTree(box.home, { '.npmrc': `prefix=${box.home}/npm\noffline=true\nupdate-notifier=false\n` });
  fs.writeFileSync(path.join(box.project, tarball.name), tarball.bytes);
  return async (line, env) => {
    const { code, stdout, stderr } = await box.sh(line, { env });
    expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  };
}

const agentOf = (script, id = ID) => ({ STAND_IN_ID: id, STAND_IN_SCRIPT: `cd "$SCRATCH"; ${script}` });

async function expectItToWork(box, type) {
  await type('cr', agentOf('echo data > a.txt'));
  box.wipe();
  expect(await type(`cr -p x --resume ${ID} 2>&1`, agentOf('cat a.txt'))).toBe('data\n');
  // These load the dependencies that are not in the bundle.
  box.configure('{ "exclude": ["x"], }');
  await type("cr snapshots export latest -o - | cr snapshots import - && cr snapshots find '*.txt'");
  await type('cr setup hooks && cr setup check');
}

test.for([
  ['without root', () => ({})],
  ['with pnpm', () => ({ pnpm: cachedProgram('pnpm', '12.31.0') })],
  ['with bun', () => ({ bun: cachedProgram('bun', '1.5.0') })],
])('installed %s, it saves and restores', async ([way, programs], { box }) => {
  const type = newUser(box, programs());
  await type(lineTo(`Install ${way}`));
  await expectItToWork(box, type);
});

test('installed from a git URL on the oldest Node, it saves and restores', async ({ box }) => {
  const type = newUser(box);
  const node = cachedProgram('node', `${packageJson.engines.node.replace('>=', '')}.0`);
  const env = { ...npmEnv, PATH: `${path.dirname(node)}:${npmEnv.PATH}`, npm_config_prefix: `${box.home}/npm` };
  const clone = freshRepository(path.join(box.dir, 'clone'));
  execWith(env)(clone, 'sh', '-c', /^npm install -g .*/m.exec(README)[0]);
  for (const used of [clone, path.join(box.bin, 'node')]) fs.rmSync(used, { recursive: true });
  fs.symlinkSync(node, path.join(box.bin, 'node'));
  await expectItToWork(box, type);
});

test.for(RELEASES)('the store, hooks and export of release %s work after the upgrade', async (commit, { box }) => {
  const type = newUser(box);
  fs.writeFileSync(path.join(box.project, 'old.tgz'), packed(commit).bytes);
  await type('npm install -g ./old.tgz && cr setup hooks');
  await type('cr', agentOf('echo old > a.txt'));
  await type(`cr && cr snapshots export ${OTHER_ID} -o old.tar.zst`, agentOf('echo sent > b.txt', OTHER_ID));
  await until(() => box.processes().length === 0);
  await type(lineTo('Upgrade'));
  expect(await type('cr --version')).toBe(`cr ${packageJson.version}\n`);

  box.wipe();
  await type(`claude -p x --resume ${ID}`, agentOf('cp a.txt copy'));
  await until(() => box.processes().length === 0);
  expect(await type(`cr snapshots verify >&2 && cr snapshots cat ${ID} copy`)).toBe('old\n');
  const imported = `cr snapshots import old.tar.zst >&2 && cr snapshots cat ${OTHER_ID} b.txt`;
  expect(await type(imported, { CR_STORE: `${box.home}/other` })).toBe('sent\n');
});

test("uninstalled, it leaves claude's settings as they were, and the store", async ({ box }) => {
  const type = newUser(box);
  await type(`mkdir ~/.claude && echo '{"model": "x"}' > ~/.claude/settings.json`);
  await type(`npm install -g ./${tarball.name} && cr setup hooks && cr`, agentOf('echo data > a.txt'));
  await type(lineTo('Uninstall'));
  expect((await box.sh('command -v cr')).stdout).toBe('');
  expect([box.read('.claude/settings.json'), fs.existsSync(box.sessionStore)]).toEqual(['{"model": "x"}\n', true]);
});

test.for(['zsh', 'bash'])('in %s, the shell line makes claude mean cr', async (shell, { box }) => {
  const type = newUser(box);
  await type(lineTo('Install without root'));
  writeTree(box.home, { [`.${shell}rc`]: `${lineTo('Make `claude` mean')}\n` });
  const env = { ...agentOf('echo data > a.txt'), SHELL: `/bin/${shell}` };
  expect(await type(`${shell} -ic 'claude; cr snapshots cat ${ID} a.txt'`, env)).toBe('data\n');
});

test('the lock file names no registry', () => {
  expect(fs.readFileSync(path.join(REPO, 'package-lock.json'), 'utf8')).not.toContain('"resolved"');
});
