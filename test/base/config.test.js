import path from 'node:path';
import { expect } from 'vitest';
import { DEFAULT_CONFIG, loadConfig } from '../../src/base/config.ts';
import { test } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

const load = (box, content) => writeTree(box.home, { 'c.json': content }) ?? loadConfig(path.join(box.home, 'c.json'));
const HAND_EDITED =
  '\ufeff{\r\n  // limits\r\n  "maxFileSize": "2GB",\r\n  "MaxSessionSize ": " 2 gib", /* x */\r\n  "max_entries": "1,000",\r\n  "exclude": " *.log ",\r\n}\r\n';

test.for(['utf8', 'utf16le'])('a hand-edited %s file works like a clean one', async (encoding, { box }) => {
  expect(await load(box, Buffer.from(HAND_EDITED, encoding))).toEqual({
    config: { ...DEFAULT_CONFIG, maxFileSize: 2e9, maxSessionSize: 2 ** 31, maxEntries: 1000, exclude: ['*.log'] },
    problems: [],
  });
});

test('a wrong key or value is named, and the other settings hold', async ({ box }) => {
  const { config, problems } = await load(
    box,
    '{"maxFileSise": 1, "maxEntries": "many", "forgetAfter": 30, "minFreeSpace": 0}',
  );
  expect(config).toEqual({ ...DEFAULT_CONFIG, minFreeSpace: 0 });
  expect(problems.join('\n')).toMatch(
    /unknown setting "maxFileSise".*\n.*"maxEntries" is "many".*\n.*"forgetAfter" is 30 but must be an age/,
  );
});

test('a syntax error is named with its position', async ({ box }) => {
  const { config, problems } = await load(box, '{\n  "maxEntries": 5\n  "exclude": []\n}');
  expect(config).toEqual(DEFAULT_CONFIG);
  expect(problems[0]).toContain('comma expected at line 3, column 3');
});

test('forgetAfter refuses a bare M, and forgets nothing', async ({ box }) => {
  const { config, problems } = await load(box, '{"forgetAfter": "1M"}');
  expect(config.forgetAfter).toBeUndefined();
  expect(problems[0]).toMatch(/"forgetAfter" is "1M" .*"6mo".*ambiguous/);
});

test.for([
  ['a syntax error', '{"keepConversations": false "maxHistorySize": "9GB"}'],
  ['wrong values', '{"keepConversations": "no", "maxHistorySize": "lots"}'],
  ['misspelled keys', '{"keepConversation": false, "maxHistory": "9GB"}'],
  ['a file that cannot be read', { link: '.' }],
  ['a link to a volume that is away', { link: 'unmounted/config.json' }],
  ['a crash that cut the file short', '{"maxEntries": 5, "keep'],
  ['a crash that zeroed it', '\0'.repeat(50)],
])('promise 10: after %s, no default erases history or saves conversations', async ([, content], { box }) => {
  const { config, problems } = await load(box, content);
  expect(config).toMatchObject({ keepConversations: 'unknown', maxHistorySize: Number.POSITIVE_INFINITY });
  expect(problems.at(-2)).toContain('history has no size limit until');
  expect(problems.at(-1)).toContain('no conversation is saved until');
});

test('promise 10: a folder that is a broken link hides the settings, and a missing one has none', async ({ box }) => {
  writeTree(box.home, { linked: { link: 'unmounted' } });
  expect((await loadConfig(`${box.home}/linked/cr/config.json`)).config.keepConversations).toBe('unknown');
  expect(await loadConfig(`${box.home}/missing/cr/config.json`)).toEqual({ config: DEFAULT_CONFIG, problems: [] });
});
