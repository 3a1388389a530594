import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { REPO } from '../../scripts/sandbox.mjs';
import { WINDOWS_MODULES } from '../../scripts/wine.mjs';
import { NODE, Windows } from './wine.js';

const CLONE = 'C:\\clone';
const PROJECT = ['docs', 'scripts', 'src', 'test', 'package.json', 'package-lock.json', 'vitest.config.js'];

const windows = new Windows();
beforeAll(() => windows.boot(), 300_000);
afterAll(() => windows.shutDown());

test('the steps of `npm test` pass on Windows', { timeout: 600_000 }, async () => {
  for (const part of PROJECT) fs.cpSync(path.join(REPO, part), windows.file(CLONE, part), { recursive: true });
  fs.cpSync(WINDOWS_MODULES, windows.file(CLONE, 'node_modules'), { recursive: true });
  for (const words of [['scripts/build.mjs'], ['node_modules/vitest/vitest.mjs', 'run', '--project', 'unit']]) {
    const { code, stdout, stderr } = await windows.run(NODE, ...words, { cwd: CLONE });
    expect(code, stdout + stderr).toBe(0);
  }
});
