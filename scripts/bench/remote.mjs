// Bytes and requests, as an S3 server sees them, through crypt.
import { execFile } from 'node:child_process';
import crypto from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { RCLONE, startS3 } from '../s3-server.mjs';
import { ID, inSandbox, printTable, scaled } from './measure.mjs';

const FILES = scaled(20_000);
const CHANGE_BYTES = 50_000;
const ROUNDS = scaled(25);

export async function remote() {
  if (!RCLONE) return console.log('The remote part needs rclone on PATH.\n');
  await inSandbox(async (a) => {
    const s3 = await startS3(path.join(a.dir, 's3'));
    try {
      await inSandbox((b) => measure(s3, connect(s3, a), connect(s3, b)));
    } finally {
      await s3.stop();
    }
  });
}

function connect(s3, box) {
  fs.symlinkSync(RCLONE, path.join(box.bin, 'rclone'));
  s3.configure(box);
  const options = { cwd: box.project, env: { ...box.env, CR_REMOTE: 's3crypt:cr' } };
  /** Returns the traffic that the command caused. */
  const run = async (program, ...args) => {
    s3.traffic = { requests: 0, up: 0, down: 0 };
    await promisify(execFile)(path.join(box.bin, program), args, options);
    return s3.traffic;
  };
  const write = (name, bytes) => {
    const file = path.join(box.session, 'scratchpad', name);
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    fs.writeFileSync(file, crypto.randomBytes(bytes));
  };
  return { ...box, run, write, cr: (...args) => run('cr', ...args) };
}

async function measure(s3, a, b) {
  const rows = [];
  const add = (label, { requests, up, down }) => rows.push([label, requests, kB(up), kB(down)]);
  const change = async (name) => {
    a.write(name, CHANGE_BYTES);
    await a.cr('save', ID);
    return a.cr('snapshots', 'push');
  };
  for (let i = 0; i < FILES; i++) a.write(`deps/${i % 200}/${i}`, 1000);
  a.write('data.bin', scaled(50_000_000));
  await a.cr('save', ID);
  add(`First push: ${FILES.toLocaleString('en')} files, 70 MB`, await a.cr('snapshots', 'push'));
  add('First pull', await b.cr('snapshots', 'pull', ID));
  add(`Push after a new file of ${kB(CHANGE_BYTES)} kB`, await change('first'));
  add('Pull of that change', await b.cr('snapshots', 'pull', ID));
  const pushes = [];
  for (let round = 0; round < ROUNDS; round++) pushes.push(await change(`note-${round}`));
  add(`The largest of ${ROUNDS} more such pushes, with repacking`, pushes.sort((x, y) => y.up - x.up)[0]);

  await b.cr('snapshots', 'pull', ID);
  add('Finding a session by id, alone on the remote', await b.cr('snapshots', 'pull', ID));
  await addSessions(s3, a, scaled(999));
  add('Finding it among 1,000', await b.cr('snapshots', 'pull', ID));
  add('Finding it among 1,000 by the start of its id', await b.cr('snapshots', 'pull', ID.slice(0, 8)));
  await b.cr('restore', ID);
  add('First push from the second machine', await b.cr('snapshots', 'push'));
  printTable(['Remote', 'Requests', 'kB sent', 'kB received'], rows);
}

/** They are only there to be passed over, so each is one small file, encrypted straight into the server's folder. */
async function addSessions(s3, box, count) {
  const source = path.join(box.dir, 'others');
  for (let i = 0; i < count; i++) {
    const dir = path.join(source, crypto.randomUUID(), '0123456789abcdef');
    fs.mkdirSync(dir, { recursive: true });
    fs.writeFileSync(path.join(dir, '000001.snapshot'), 'x');
  }
  await box.run('rclone', 'copy', source, `s3crypt,remote="${s3.bucket}":cr/sessions`);
  s3.rescan();
}

const kB = (bytes) => Math.round(bytes / 1000).toLocaleString('en');
