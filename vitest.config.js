import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { defineConfig } from 'vitest/config';

// Code that runs inside the test process must not reach the developer's own sessions, store, log or settings either.
const temp = path.join(os.tmpdir(), `cr-tests-${process.getuid?.() ?? 0}`);
fs.mkdirSync(temp, { recursive: true, mode: 0o755 });
const nowhere = path.join(temp, 'home');
const env = {
  HOME: nowhere,
  USERPROFILE: nowhere,
  APPDATA: nowhere,
  LOCALAPPDATA: nowhere,
  XDG_STATE_HOME: nowhere,
  XDG_CONFIG_HOME: nowhere,
  XDG_DATA_HOME: nowhere,
  TMPDIR: temp,
  CLAUDE_CODE_TMPDIR: process.platform === 'linux' ? '' : temp,
  CLAUDE_CONFIG_DIR: '',
  CR_STORE: '',
  CR_REMOTE: '',
  SHELL: '/bin/sh',
  TZ: 'UTC',
  HOME_FOR_NPM: os.homedir(),
};
const SLOW = 'test/**/*.slow.test.js';
/** Of the slow tests, the macOS emulation runs only the stories of a whole run or of two machines. */
const SLOW_ON_LINUX_ONLY = 'test/**/!(loop|trouble|terminal|remote|sync).slow.test.js';
const OWN_SUITES = ['test/claude/real/**', 'test/databases/**', 'test/package/**', 'test/platforms/windows*'];
const ELSEWHERE = [...OWN_SUITES, 'test/platforms/**'];
/** These need no sh, no signals and no links, and are all that `npm test` runs on Windows. */
const PORTABLE = [
  'test/portable.test.js',
  'test/base/{names,text,units}.test.js',
  'test/claude/{args,paths}.test.js',
  'test/cli/arguments/time.test.js',
  'test/setup/settings-edit.test.js',
];
const QUICK = process.platform === 'win32' ? PORTABLE : ['test/**/*.test.js'];
/** The time limit only ends a test that hangs, so it leaves room for a machine that is several times slower. */
const project = (name, include, exclude = [], testTimeout = 180_000) => ({
  // Loading the source afresh for each file would add a fifth to the quick run.
  test: { name, include, exclude, env, isolate: name !== 'unit', testTimeout, hookTimeout: 60_000 },
});

export default defineConfig({
  test: {
    maxWorkers: Math.max(3, os.availableParallelism() - 1),
    maxConcurrency: 3,
    projects: [
      project('unit', QUICK, [...ELSEWHERE, SLOW]),
      project('slow', [SLOW], ELSEWHERE, 900_000),
      project('claude', ['test/claude/real/*.test.js']),
      project('windows', ['test/platforms/windows*.test.js']),
      project('macos', QUICK, [...OWN_SUITES, SLOW_ON_LINUX_ONLY]),
      project('databases', ['test/databases/*.test.js']),
      project('package', ['test/package/*.test.js']),
    ],
  },
});
