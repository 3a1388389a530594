// npm run test:mutations -- [WORD…]   makes each break, or each with a WORD in its name, in a copy of the checkout.
//                                     Its test must fail with the break, and pass without it.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { REPO, removeTree } from '../../scripts/sandbox.mjs';
import { BREAKS } from './breaks.js';

const CHECKOUT = ['src', 'test', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json', 'vitest.config.js'];

const copy = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'cr-mutations-')));
const inCopy = (file) => path.join(copy, file);
const node = (...args) => spawnSync(process.execPath, args, { cwd: copy, encoding: 'utf8' });

/** Builds the copy, and runs the tests of `file` whose names have `words`, until one fails. */
function runTests([file, words]) {
  const built = node('scripts/build.mjs');
  if (built.status !== 0) throw new Error(`the copy does not build:\n${built.stderr}`);
  const report = inCopy('report.json');
  fs.rmSync(report, { force: true });
  const flags = ['--project=unit', '--project=slow', '--bail=1', '--reporter=json', `--outputFile=${report}`];
  const pattern = words.replace(/[^\w ]/g, '\\$&');
  const { stderr } = node('node_modules/vitest/vitest.mjs', 'run', `test/${file}`, `-t=${pattern}`, ...flags);
  if (!fs.existsSync(report)) throw new Error(`vitest did not run:\n${stderr}`);
  const tests = JSON.parse(fs.readFileSync(report, 'utf8')).testResults.flatMap((result) => result.assertionResults);
  return {
    failure: tests.find(({ status }) => status === 'failed')?.failureMessages[0].split('\n')[0],
    hasRun: tests.some(({ status }) => status === 'passed'),
  };
}

const unbrokenRuns = new Map();

function runUnbroken(test) {
  if (!unbrokenRuns.has(test.join())) unbrokenRuns.set(test.join(), runTests(test));
  return unbrokenRuns.get(test.join());
}

function runBroken({ file, from, to = '', caughtBy }, source) {
  fs.writeFileSync(inCopy(`src/${file}`), source.split(from).join(to));
  const result = runTests(caughtBy);
  fs.writeFileSync(inCopy(`src/${file}`), source);
  return result;
}

function verdictOn(fault) {
  const { file, from, caughtBy } = fault;
  const source = fs.existsSync(inCopy(`src/${file}`)) ? fs.readFileSync(inCopy(`src/${file}`), 'utf8') : '';
  const places = source.split(from).length - 1;
  if (places !== 1) return ['OUTDATED', `src/${file} has this in ${places} places: ${from}`];
  const unbroken = runUnbroken(caughtBy);
  if (unbroken.failure) return ['UNPROVEN', `its test fails without the break: ${unbroken.failure}`];
  if (!unbroken.hasRun)
    return ['UNPROVEN', `no such test, or it lacks a program, such as rclone: ${caughtBy.join(' ')}`];
  const { failure } = runBroken(fault, source);
  return failure ? ['caught', failure] : ['SURVIVED', caughtBy.join(' ')];
}

const wanted = process.argv.slice(2);
const chosen = Object.entries(BREAKS).filter(([name]) => wanted.length === 0 || wanted.some((w) => name.includes(w)));
let caught = 0;
try {
  for (const part of CHECKOUT) fs.cpSync(path.join(REPO, part), inCopy(part), { recursive: true });
  fs.symlinkSync(path.join(REPO, 'node_modules'), inCopy('node_modules'));
  for (const [name, fault] of chosen) {
    const start = performance.now();
    const [verdict, detail] = verdictOn(fault);
    const seconds = Math.round((performance.now() - start) / 1000);
    console.log(`${verdict.padEnd(9)}${name}, in ${seconds} s\n         ${detail.slice(0, 200)}`);
    if (verdict === 'caught') caught++;
  }
} finally {
  removeTree(copy);
}
console.log(`${caught} of ${chosen.length} breaks were caught.`);
process.exitCode = caught > 0 && caught === chosen.length ? 0 : 1;
