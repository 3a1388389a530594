import { expect, test } from 'vitest';
import { callsIn, hookGroups } from '../../src/claude/hooks.ts';
import { hookCommand } from '../../src/run/hooks/command.ts';
import { withHooks, withoutHooks } from '../../src/setup/settings-edit.ts';

const groupsFor = (cr, dir, platform) => hookGroups(hookCommand({ node: '/my node/bin', cr }, dir, platform).call);
const groups = groupsFor('/cr', "/it's/.claude", 'linux');
const theirs = { hooks: [{ type: 'command', command: 'echo mine' }] };
const SETTINGS = [
  '{}\n',
  '{"a":1}',
  '{\r\n\t"n": 1.50,\r\n\t"é": "\\u00e9"\r\n}',
  JSON.stringify({ hooks: { Stop: [theirs] } }, null, 4),
  JSON.stringify({ x: [], hooks: { SessionStart: [theirs], UserPromptSubmit: [theirs, theirs] } }, null, 2),
];

test.each(SETTINGS)('adding is idempotent and removing undoes it, byte for byte: %j', (text) => {
  const added = withHooks(text, groups);
  expect(JSON.parse(added).hooks.SessionStart[0]).toEqual(groups.SessionStart);
  expect(withHooks(added, groups)).toBe(added);
  expect(withoutHooks(added)).toBe(text);
});

test("hooks that were moved in among the user's own are removed alone", () => {
  const mixed = {
    hooks: {
      SessionStart: [theirs, { hooks: [...theirs.hooks, ...groups.SessionStart.hooks] }],
      UserPromptSubmit: [theirs, groups.UserPromptSubmit],
    },
  };
  expect(JSON.parse(withoutHooks(JSON.stringify(mixed, null, 2)))).toEqual({
    hooks: { SessionStart: [theirs, theirs], UserPromptSubmit: [theirs] },
  });
});

test.each(['linux', 'win32'])('on %s the hooks of a cr that has moved are replaced', (platform) => {
  const moved = withHooks(withHooks('{}', groupsFor('/cr', '/', platform)), groupsFor('/moved/cr', '/moved', platform));
  expect(callsIn(JSON.parse(moved)).map((call) => JSON.stringify(call).includes('moved'))).toEqual([true, true, true]);
  expect(withoutHooks(moved)).toBe('{}');
});
