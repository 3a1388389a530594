import { expect } from 'vitest';
import { readArgs, withResumeValue } from '../../src/claude/args.ts';
import { test } from '../helpers/box.js';

test.for([
  [['--resume', 'x'], { resume: 'x' }],
  [['--resume=x', '-p'], { resume: 'x', print: true }],
  [['-pr', 'x'], { resume: 'x', print: true }],
  [['project', 'purge', '--all'], { purges: true, opensSession: false }],
  [['--settings', 'x', 'purge'], { purges: true }],
  [['-p', 'purge'], { purges: false, opensSession: true }],
  [['--version'], { opensSession: false }],
  [['-rx'], { resume: 'x' }],
  [['--resume', '--fork-session'], { resume: undefined, fork: true }],
  [['--append-system-prompt', '-c', '--', '-p'], { continue: false, print: false }],
  [
    ['-pc', '--settings', 's.json', '--no-session-persistence'],
    { print: true, continue: true, settings: 's.json', noPersistence: true },
  ],
])('the arguments %j are understood', ([words, expected]) => expect(readArgs(words)).toMatchObject(expected));

test.for([
  [
    ['-p', 'latest', '--resume', 'latest', 'latest'],
    ['-p', 'latest', '--resume', 'ID', 'latest'],
  ],
  [
    ['--resume=my title ', '--', '-r', 'x'],
    ['--resume=ID', '--', '-r', 'x'],
  ],
  [
    ['-prabcd', 'abcd'],
    ['-prID', 'abcd'],
  ],
  [
    ['-pr', ' abcd', '-r'],
    ['-pr', ' abcd', '-r'],
  ],
])('in %j the value of --resume alone is replaced', ([words, expected]) =>
  expect(withResumeValue(words, 'ID')).toEqual(expected),
);
