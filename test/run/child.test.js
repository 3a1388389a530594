import childProcess from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, vi } from 'vitest';
import { spawnProgram } from '../../src/run/child.ts';
import { test } from '../helpers/box.js';

test('on Windows, claude.cmd goes through cmd.exe with its arguments escaped', async ({ box, onTestFinished }) => {
  const program = path.join(box.home, 'claude.cmd');
  fs.writeFileSync(program, '@node cli.js %*', { mode: 0o755 });
  const platform = Object.getOwnPropertyDescriptor(process, 'platform');
  Object.defineProperty(process, 'platform', { value: 'win32' });
  const spawn = vi.spyOn(childProcess, 'spawn').mockReturnValue({ emit() {} });
  onTestFinished(() => Object.defineProperty(process, 'platform', platform) && spawn.mockRestore());

  await spawnProgram(program, ['-p', 'a & "b" %PATH%'], { env: { PATHEXT: '.cmd' } });
  const [shell, args, options] = spawn.mock.calls[0];
  expect([path.basename(shell), options.windowsVerbatimArguments]).toEqual(['cmd.exe', true]);
  expect(args.at(-1)).toContain('"-p" "a & ""b"" %%cd:~,%PATH%%cd:~,%"');
});
