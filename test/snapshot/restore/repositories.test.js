import fs from 'node:fs';
import { describe, expect } from 'vitest';
import { prunedWorktrees } from '../../../src/snapshot/restore/worktrees.ts';
import { openNewest } from '../../../src/store/history.ts';
import { ID, testWith } from '../../helpers/box.js';
import { restoreNow, saveNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const test = testWith('git');
const REF = 'scratchpad/r/.git/refs/heads/main';
const PRELUDE =
  'set -e; commit() { git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m $1; }';

async function inRepository(box, script) {
  writeTree(box.session, { 'scratchpad/r/': '' });
  const { code, stdout, stderr } = await box.sh(`${PRELUDE}; ${script}`, { cwd: `${box.session}/scratchpad/r` });
  expect([code, stderr]).toEqual([0, '']);
  return stdout;
}

async function saveRepository(box) {
  await inRepository(box, 'git init -qb main --template=; commit one');
  await saveNow(storeOf(box), box.session);
}

describe('promise 8, a repository works', () => {
  test('a loose ref does not come back once git has packed a newer one', async ({ box }) => {
    await saveRepository(box);
    await inRepository(box, 'commit two; git pack-refs --all');
    const lost = (await openNewest(storeOf(box))).entries.filter(({ path }) => path === REF);
    for (const request of [{}, { replace: 'nothing', entries: lost }]) {
      const { failed } = await restoreNow(storeOf(box), box.session, request);
      expect(failed).toEqual([{ path: REF, reason: expect.stringContaining('does not belong with the live') }]);
    }
    expect(await inRepository(box, 'git log --format=%s')).toBe('two\none\n');
  });

  test('a ref that a cleaner took comes back', async ({ box }) => {
    await saveRepository(box);
    writeTree(box.session, { 'scratchpad/r/.git/refs': null });
    await restoreNow(storeOf(box), box.session);
    expect(await inRepository(box, 'git log --format=%s')).toBe('one\n');
  });

  test.for(['live', 'wiped'])(
    'going back leaves no newer ref to hide a packed one, in a %s folder',
    async (state, { box }) => {
      await inRepository(box, 'git init -qb main --template=; commit one; git pack-refs --all');
      await box.saved({});
      await inRepository(box, 'commit two; git branch newer');
      await box.saved({});
      if (state === 'wiped') box.wipe();
      const { removed } = await box.json('restore', ID, '--at', '1', '--force');
      expect(removed.includes(REF)).toBe(state === 'live');
      expect(await inRepository(box, 'git log --all --format=%s')).toBe('one\n');
      box.wipe();
      await box.cr('restore', ID);
      expect(await inRepository(box, 'git log --all --format=%s')).toBe('one\n');
      await box.cr('restore', ID, '--at', '2', '--force');
      expect(await inRepository(box, 'git log --format=%s newer')).toBe('two\none\n');
    },
  );

  test('a repository that has moved on still gets back the objects and settings that a cleaner took', async ({
    box,
  }) => {
    await saveRepository(box);
    const take = 'first=$(git rev-parse HEAD~ | sed "s,..,&/,"); rm -f .git/config .git/objects/$first';
    await inRepository(box, `commit two; ${take}`);
    const { conflicts, failed } = await restoreNow(storeOf(box), box.session);
    expect([conflicts.map(({ path }) => path), failed]).toEqual([['scratchpad/r/.git'], []]);
    expect(await inRepository(box, 'git config core.bare; git log --format=%s')).toBe('false\ntwo\none\n');
  });

  test('a working tree that is named like a bare repository keeps its lock files', async ({ box }) => {
    await inRepository(
      box,
      'git init -qb main --template= x.git; cd x.git; commit one; mkdir refs; touch refs/a uv.lock',
    );
    await inRepository(box, 'git init -qb main --template= y.git; cd y.git; commit one; touch uv.lock .git/index.lock');
    await saveNow(storeOf(box), box.session);
    const locks = (await openNewest(storeOf(box))).entries
      .map(({ path }) => path)
      .filter((path) => path.endsWith('.lock'));
    expect(locks).toEqual(['scratchpad/r/x.git/uv.lock', 'scratchpad/r/y.git/uv.lock']);
  });

  test('a lock that an old snapshot has does not come back', async ({ box }) => {
    await saveRepository(box);
    const { entries } = await openNewest(storeOf(box));
    const lock = { ...entries.find(({ path }) => path === REF), path: `${REF}.lock` };
    box.wipe();
    await restoreNow(storeOf(box), box.session, { entries: [...entries, lock] });
    expect(await inRepository(box, 'commit two; git log --format=%s')).toBe('two\none\n');
  });

  test.for([
    ['has pruned', 'true'],
    ['has given to another agent', `git worktree add -q -b other "../elsewhere/it's here"`],
  ])('a worktree that git %s is found, and the line that mends it keeps the work', async ([, then], { box }) => {
    const worktree = `${box.session}/scratchpad/it's here`;
    const env = { WORKTREE: worktree };
    const inProject = (script) => box.sh(`${PRELUDE}; ${script}`, { env });
    await inProject(
      'git init -qb main; commit one; git worktree add -q -b side "$WORKTREE"; echo edit > "$WORKTREE/new"',
    );
    await saveNow(storeOf(box), box.session);
    const { entries } = await openNewest(storeOf(box));
    expect(prunedWorktrees(box.session, entries)).toEqual([]);
    box.wipe();
    await inProject(`git worktree prune; ${then}`);
    await restoreNow(storeOf(box), box.session);

    const pruned = prunedWorktrees(box.session, entries);
    expect(pruned).toMatchObject([{ path: worktree, repository: `${box.project}/.git` }]);
    expect((await inProject(pruned[0].mend.replace('BRANCH', 'side'))).code).toBe(0);
    expect((await inProject('git worktree prune; git -C "$WORKTREE" status -sb')).stdout).toBe('## side\n?? new\n');
    expect([prunedWorktrees(box.session, entries), fs.existsSync(`${worktree}.new`)]).toEqual([[], false]);
  });
});
