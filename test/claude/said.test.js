import { expect, test } from 'vitest';
import { metadataOf, withRun } from '../../src/claude/metadata.ts';
import { lastWordsIn } from '../../src/claude/said.ts';
import { call, linesOf, prompt, reply, result } from '../helpers/rows.js';

const noCredit = reply('Credit balance is too low', { isApiErrorMessage: true });
const maxTurns = { type: 'attachment', attachment: { type: 'max_turns_reached', maxTurns: 3 } };
const build = call(1, 'Bash', { description: 'Build', command: 'make' });
const madeUp = { type: 'assistant', message: { model: '<synthetic>', content: 'No response requested.' } };
const KILLED = 'Exit code 137\n\n\nThis command was cut off: it was killed while Claude Code was shutting down, so';

test.for([
  ['a finished turn', [prompt('go'), build, result(1), reply('done')], { reply: 'done' }],
  ['a command under way', [prompt('go'), reply('so'), build], { reply: 'so', doing: 'running Bash: make' }],
  [
    'a command that a shutdown killed',
    [build, result(1, KILLED, { toolUseResult: KILLED })],
    { doing: 'running Bash: make' },
  ],
  ['one of two calls', [build, call(2, 'Read', { file_path: 'a' }), result(2)], { doing: 'running Bash: make' }],
  ['a prompt', [build, prompt('go')], { doing: 'answering "go"' }],
  ['an error, which is no reply', [reply('hi'), noCredit], { reply: 'hi', error: 'Credit balance is too low' }],
  [
    'the turn limit',
    [build, result(1), maxTurns],
    { error: 'Reached max turns (3)', doing: 'waiting for the model, after Bash: make' },
  ],
  ['an error that was overcome', [noCredit, prompt('again'), reply('done')], { reply: 'done' }],
  [
    'a look and an exit',
    [noCredit, madeUp, prompt('<command-name>/exit</command-name>')],
    { error: 'Credit balance is too low' },
  ],
  ['torn rows and a subagent', ['xt"}]}}', reply('a'), reply('b', { isSidechain: true }), '{"ty'], { reply: 'a' }],
])('a conversation that ends in %s', ([, rows, expected]) =>
  expect(lastWordsIn(Buffer.from(linesOf(rows)))).toEqual(expected),
);

test('one odd field of the metadata voids no other, and unknown ones are carried', () => {
  const about = { title: 'a', slug: '../b', exit: { status: 'x' }, launch: 7, later: 1 };
  expect(metadataOf({ about })).toEqual({ title: 'a', later: 1 });
});

test("a new run does not inherit the last one's exit", () => {
  const launch = { flags: ['--bare'], omitted: [] };
  expect(withRun({ lastRun: 'ended', exit: { status: 1 }, launch }, { lastRun: 'open' })).toEqual({
    lastRun: 'open',
    launch,
  });
});
