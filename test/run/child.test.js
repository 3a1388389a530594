import childProcess from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, vi } from 'vitest';
import { Pacer } from '../../src/run/checkpoints/pacer.ts';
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

test('a usual folder is checkpointed every 2 s, and a costly one gets under a tenth of a core', () => {
  expect(new Pacer().waitAfter(1000, 800, 452)).toBe(2000);
  expect(new Pacer().waitAfter(1000, 300, 20_000)).toBe(25_000);
  const pacer = new Pacer();
  let now = 0;
  for (let pass = 0; pass < 100; pass++) now += 400 + pacer.waitAfter(now + 400, 400, 6);
  expect((100 * 400) / now).toBeLessThan(0.1);
  expect((100 * 400) / now).toBeGreaterThan(0.05);
});
