import path from 'node:path';
import { expect } from 'vitest';
import { launchOf, readArgs, withResumeForContinue, withResumeValue } from '../../src/claude/args.ts';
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

test.for([
  ['-c', '--resume ID'],
  ['-pc go', '--resume ID -p go'],
  ['-cp go', '--resume ID -p go'],
  ['--name -c --continue -- -c', '--name -c --resume ID -- -c'],
  ['-c -r other', '--resume ID -r ID'],
])('`%s` becomes `%s`', ([typed, expected]) =>
  expect(withResumeForContinue(typed.split(' '), 'ID').join(' ')).toBe(expected),
);

test.for([
  ['--resume', true],
  ['-r --model opus', true],
  ['-r x', false],
  ['-c -r', false],
  ['--model opus', false],
])('whether `%s` opens the picker', ([typed, picks]) => expect(readArgs(typed.split(' ')).picks).toBe(picks));

test.for([
  [['-p', 'secret', '--model', 'opus[1m]', 'secret'], ['--model', 'opus[1m]'], []],
  [['--permission-mode=plan', '--resume', 'secret'], ['--permission-mode', 'plan'], []],
  [
    ['--add-dir', 'a', '/b', '--dangerously-skip-permissions'],
    ['--add-dir', path.resolve('/p/a'), path.resolve('/b'), '--dangerously-skip-permissions'],
    [],
  ],
  [['--allowedTools', 'Bash,Edit', '--tools', ''], ['--allowedTools', 'Bash,Edit', '--tools', ''], []],
  [['--disallowedTools', 'Edit', 'Bash(curl -u secret)'], ['--disallowedTools', 'Edit', 'Bash'], ['--disallowedTools']],
  [['--disallowed-tools=Bash(x $(y) secret),mcp__*'], ['--disallowed-tools', 'Bash', 'mcp__*'], ['--disallowed-tools']],
  [['--disallowedTools', 'Edit', 'Log in with sk-123'], ['--disallowedTools', 'Edit'], ['--disallowedTools']],
  [['--disallowedTools', 'Bash(grep :) secret)'], [], ['--disallowedTools']],
  [['--disallowedTools', 'mcp__github__*'], ['--disallowedTools', 'mcp__github__*'], []],
  [['--allowedTools', 'Bash(git *)'], [], ['--allowedTools']],
  [['--allowedTools', 'Bash', 'log in with secret'], [], ['--allowedTools']],
  [['--settings', '{"env":{"K":"secret"}}', '--mcp-config=secret'], [], ['--settings', '--mcp-config']],
  [['--append-system-prompt', '--model', 'secret'], [], ['--append-system-prompt']],
  [['--new-flag', 'secret', '--secret', '--', '--model', 'secret'], [], []],
  [['--model'], [], []],
])('of %j, only flags that hold no secret are kept', ([words, flags, omitted]) => {
  expect(launchOf(words, '/p')).toEqual({ flags, omitted });
  expect(launchOf(flags, '/elsewhere').flags).toEqual(flags);
});
