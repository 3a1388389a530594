import { expect } from 'vitest';
import { printable, shownWord } from '../../src/base/text.ts';
import { padAtEdges, wrapWords } from '../../src/base/wrap.ts';
import { test, testWith } from '../helpers/box.js';

test('controls and raw bytes are shown escaped', () => {
  expect(printable('a\n\x1b[2J\u009b\u202e\udcff😀')).toBe('a\\n\\x1b[2J\\u009b\\u202e\\xff😀');
});

const WORDS = [
  'plain.txt',
  '',
  'a b',
  "it's",
  '$(touch x) `x` $HOME',
  'a\\',
  '\\\\n',
  '*?[a]{b,c}~!#',
  'a\nb\t\x1bc',
  "'\n'",
  '日本語',
];

for (const shell of ['bash', 'zsh', 'fish']) {
  testWith(shell)(`a shown word pasted into ${shell} is the word again`, async ({ box }) => {
    const shown = WORDS.map((word) => shownWord(word, `/bin/${shell}`, 'linux')).join(' ');
    expect(printable(shown)).toBe(shown);
    const { stdout } = await box.start(shell, ['-c', `printf '%s\\0' ${shown}`]).done;
    expect(stdout.split('\0').slice(0, -1)).toEqual(WORDS);
  });
}

test.for([
  ['C:\\data\\a.txt', 'C:\\data\\a.txt'],
  ["it's a & b", `"it's a & b"`],
  ['a,b', '"a,b"'],
  ['$x `y`', '"`$x ``y``"'],
  ['a\x1bb', '"a$([char]27)b"'],
])('on Windows %j is shown as %s', ([word, shown]) => expect(shownWord(word, '', 'win32')).toBe(shown));

test('Git Bash gets the quoting of sh', () => expect(shownWord('a b', '/usr/bin/bash', 'win32')).toBe("'a b'"));

test.each([
  ['  one  two three', ['  one  two', '  three']],
  ['run `cr save --all`, then go', ['run', '`cr save --all`,', 'then go']],
  ['saved; cr --resume 1234-5678', ['saved;', 'cr --resume 1234-5678']],
  ['12345 67890', ['12345', '67890']],
  ['unbreakable word', ['unbreakable', 'word']],
  ['', ['']],
])('%j wraps between words, and keeps commands whole', (text, lines) => {
  expect(wrapWords(text, 10)).toEqual(lines);
});

test.each([
  ['in /a/My Work/b.txt, now', ['in', '/a/My Work/b.txt,', 'now']],
  ['a/b.txt: c/d.txt', ['a/b.txt:', 'c/d.txt']],
  ['日本語日本 word', ['日本語日本', 'word']],
])('%j keeps a path whole, and counts wide letters twice', (text, lines) => {
  expect(wrapWords(text, 10)).toEqual(lines);
});

test.each([
  ['fits whole', 'fits whole'],
  ['cr --resume 1234', 'cr        --resume  1234'],
  ['cd much-too-long-for-a-row', 'cd much-too-long-for-a-row'],
  [String.raw`cd 'a'\''s b c d' x`, String.raw`cd 'a'\''s b c d' x`],
])('the command %j stays one line, with no word across an edge', (line, padded) => {
  expect(padAtEdges(line, 10)).toBe(padded);
});

test.skipIf(process.platform === 'win32').for(['bash', 'fish'])(
  'a word that is shown for %s runs nothing in plain sh',
  async (shell, { box }) => {
    const shown = shownWord("\n'; echo ran; '", `/bin/${shell}`, 'linux');
    expect((await box.sh(`true ${shown}`)).stdout).toBe('');
  },
);
