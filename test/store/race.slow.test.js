import fs from 'node:fs';
import path from 'node:path';
import { build } from 'rolldown';
import { expect } from 'vitest';
import { REPO } from '../../scripts/sandbox.mjs';
import { verify } from '../../src/store/verify.ts';
import { ID, test, until } from '../helpers/box.js';
import { newestFiles, randomSource, saveNow, storeOf } from '../helpers/store.js';
import { noise, writeTree } from '../helpers/tree.js';

test('two writers, a pruner and a reader, killed at random for 200 rounds, lose nothing', { timeout: 400_000 }, async ({
  box,
}) => {
  const racer = path.join(box.dir, 'racer.cjs');
  await build({
    input: path.join(REPO, 'test/store/racer.js'),
    platform: 'node',
    external: ['zstd-codec'],
    output: { file: racer, format: 'cjs', codeSplitting: false },
  });
  fs.symlinkSync(path.join(REPO, 'node_modules'), path.join(box.dir, 'node_modules'));
  const constant = noise(20_000).toString('hex');
  writeTree(box.session, { 'scratchpad/constant': constant, 'scratchpad/one': '0', 'scratchpad/two': '0' });
  await saveNow(storeOf(box), box.session);

  const roles = ['one', 'two', 'pruner', 'reader'];
  const start = (role) => box.start(process.execPath, [racer, role, box.store, ID, box.session]);
  const running = roles.map(start);
  const acknowledged = { one: 0, two: 0 };
  const random = randomSource(5);
  const kill = async (index) => {
    running[index].kill('SIGKILL');
    const { signal, stdout, stderr } = await running[index].done;
    expect(signal, stderr).toBe('SIGKILL');
    if (index < 2) acknowledged[roles[index]] = Math.max(acknowledged[roles[index]], ...stdout.split('\n').map(Number));
  };
  for (let round = 0; round < 200; round++) {
    const index = random(roles.length);
    await until(() => running[index].text() || running[index].exitCode !== null);
    await new Promise((resolve) => setTimeout(resolve, random(40))); // where in its work the kill lands
    await kill(index);
    // The pruner may remove a snapshot from under this check, but it cannot do so every time.
    const files = await until(() =>
      newestFiles(storeOf(box)).then(
        (read) => read['scratchpad/constant'] && read['scratchpad/one'] && read['scratchpad/two'] && read,
        () => undefined,
      ),
    );
    expect(files['scratchpad/constant']).toBe(constant);
    for (const role of ['one', 'two'])
      expect(Number.parseInt(files[`scratchpad/${role}`], 10)).toBeGreaterThanOrEqual(acknowledged[role]);
    running[index] = start(roles[index]);
  }
  for (const index of roles.keys()) await kill(index);
  expect(Math.min(acknowledged.one, acknowledged.two)).toBeGreaterThan(20);
  expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
});
