import { expect } from 'vitest';
import { until } from '../../helpers/box.js';
import { run, test, write } from './lab.js';
import { script } from './mock-api.js';

const AGENTS = ['billing', 'search', 'mail', 'maps', 'login', 'export', 'reports'];
const CUT_OFF = ['export', 'reports'];

const idOf = (name) => `${String(AGENTS.indexOf(name) + 1).repeat(8)}-2222-4333-8444-555555555555`;

test('after seven agents and a power cut, one command shows which were cut off, one restores all, and one copies', async ({
  lab,
}) => {
  for (const name of AGENTS) {
    // Each has a terminal of its own, so that those that are not ended work on side by side.
    lab.terminal = undefined;
    await lab.launch(`cr --session-id ${idOf(name)} -n 'You are the nightly agent for the team that owns ${name}'`);
    await lab.play(write('result.csv', name));
    if (CUT_OFF.includes(name)) await lab.type(script('long', [run('sleep 300')]));
    else await lab.exit();
  }
  for (const name of CUT_OFF) await until(() => lab.stored('result.csv', idOf(name)));
  await lab.killAll();
  lab.wipe();

  const { stdout: list } = await lab.cr('snapshots');
  for (const name of AGENTS)
    expect(list).toMatch(new RegExp(`${name} .* ${CUT_OFF.includes(name) ? 'cut off' : 'ended'} .* gone$`, 'm'));
  expect((await lab.cr('snapshots', 'show', '6666')).stdout).toMatch(
    new RegExp(`FINISHED p6[\\s\\S]*cr --resume ${idOf('export')}`),
  );

  expect(await lab.cr('restore', '--all')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Restored 7 sessions'),
  });
  expect(AGENTS.map((name) => lab.read(lab.homeOf(idOf(name)), 'scratchpad/result.csv'))).toEqual(AGENTS);

  await lab.cr('snapshots', 'cp', '7777', 'result.csv', 'last-night.csv');
  expect(lab.read(lab.project, 'last-night.csv')).toBe('reports');
});
