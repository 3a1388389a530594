// Real programs at work in the current folder. Each notes what it has committed, and when, in the folder given.
import { execFile, execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const [notes] = process.argv.slice(2);
const committed = (name, count) => fs.appendFileSync(`${notes}/${name}`, `${Date.now()} ${count}\n`);
const failed = (text) => fs.appendFileSync(`${notes}/errors`, text);

async function repeat(name, pause, step) {
  for (let count = 1; ; count++) {
    await step(count);
    committed(name, count);
    await sleep(pause);
  }
}

/** The sqlite3 shell has no busy timeout, so any lock that another process takes is an error. */
function database(name, mode) {
  const shell = spawn('sqlite3', [name]);
  shell.stderr.on('data', failed);
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]();
  shell.stdin.write(`pragma journal_mode=${mode}; create table t(n, v); create index i on t(v);\n`);
  return lines.next().then(() =>
    repeat(name, 80, async (count) => {
      shell.stdin.write(`insert into t select ${count}, hex(randomblob(200)) from generate_series(1, 50); select 1;\n`);
      await lines.next();
    }),
  );
}

const git = (...args) =>
  promisify(execFile)('git', ['-C', 'repo', '-c', 'user.name=t', '-c', 'user.email=t@example.invalid', ...args]).catch(
    (error) => failed(error.message),
  );

execFileSync('git', ['init', '-q', '--template=', 'repo']);
database('rollback.db', 'delete');
database('wal.db', 'wal');
repeat('repo', 150, async (count) => {
  fs.writeFileSync('repo/f', `${count}`);
  await git('add', 'f');
  await git('commit', '-qm', `${count}`);
  if (count % 7 === 0) await git('gc', '-q');
});
repeat('state.json', 10, (count) => {
  fs.writeFileSync('state.tmp', JSON.stringify(Array(count).fill(count)));
  fs.renameSync('state.tmp', 'state.json');
});
repeat('run.log', 10, (count) => fs.appendFileSync('run.log', `${count}\n`));
