import { createCipheriv, createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

/** A name that ends in `/` is a folder, `{ link }` a symbolic link, and null a deletion. */
export function writeTree(root, tree) {
  for (const [name, content] of Object.entries(tree)) {
    const file = path.join(root, name);
    fs.mkdirSync(name.endsWith('/') ? file : path.dirname(file), { recursive: true });
    if (content === null) fs.rmSync(file, { recursive: true });
    else if (typeof content.link === 'string') fs.symlinkSync(content.link, file);
    else if (!name.endsWith('/')) fs.writeFileSync(file, content);
  }
}

/** The text of each file, by path. */
export function readTree(root) {
  const files = Object.entries(describeTree(root)).filter(([, item]) => item.sha256);
  return Object.fromEntries(
    files
      .map(([name]) => Buffer.from(name, 'latin1').toString())
      .map((name) => [name, fs.readFileSync(path.join(root, name), 'utf8')]),
  );
}

/** All that a restore promises to keep, read without any of cr's code. Names are Latin-1, to keep their bytes. */
export function describeTree(root) {
  const tree = {};
  const firstNames = new Map();
  const visit = (name) => {
    const file = Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')]);
    const stats = fs.lstatSync(file, { bigint: true });
    const [mode, mtime] = [Number(stats.mode & 0o7777n), Number(stats.mtimeNs / 1000n)];
    if (stats.isSymbolicLink()) tree[name] = { target: fs.readlinkSync(file, 'latin1'), mtime };
    else if (stats.isFile()) {
      if (!firstNames.has(stats.ino)) firstNames.set(stats.ino, name);
      tree[name] = { mode, mtime, sha256: hashFile(file), sameAs: firstNames.get(stats.ino) };
    } else if (stats.isDirectory()) {
      if (name) tree[name] = { mode };
      for (const child of fs.readdirSync(file, 'latin1').sort()) {
        if (name || !['.cr-marker', '.cr-export'].includes(child)) visit(name ? `${name}/${child}` : child);
      }
    }
  };
  if (fs.existsSync(root)) visit('');
  return tree;
}

/** Rounding through a double can move a time that is within a fraction of the next microsecond. */
export function expectSameTree(expect, actual, expected) {
  const near = ([name, item]) => [
    name,
    Math.abs(item.mtime - expected[name]?.mtime) <= 1 ? { ...item, mtime: expected[name].mtime } : item,
  ];
  expect(Object.fromEntries(Object.entries(actual).map(near))).toEqual(expected);
}

export function hashFile(file, length = Number.POSITIVE_INFINITY) {
  const hash = createHash('sha256');
  const fd = fs.openSync(file, 'r');
  for (let left = length, count = 1; count > 0 && left > 0; left -= count) {
    count = fs.readSync(fd, block, 0, Math.min(block.length, left));
    hash.update(block.subarray(0, count));
  }
  fs.closeSync(fd);
  return hash.digest('hex');
}

const block = Buffer.alloc(1 << 20);

/** Incompressible bytes, the same for the same seed. */
export const noise = (size, seed = 0) =>
  createCipheriv('aes-128-ctr', createHash('md5').update(String(seed)).digest(), Buffer.alloc(16)).update(
    Buffer.alloc(size),
  );

export function flipByte(file, at) {
  const bytes = fs.readFileSync(file);
  bytes[at ?? bytes.length >> 1] ^= 0x55;
  fs.writeFileSync(file, bytes);
}

export const filesOf = (dir, ending) =>
  fs
    .readdirSync(dir)
    .filter((name) => name.endsWith(ending))
    .sort()
    .map((name) => path.join(dir, name));

/** APFS refuses names that are not UTF-8. */
export const ALLOWS_RAW_NAMES = process.platform === 'linux';

const RAW_NAMES = String.raw`echo b > "$(printf 'bad\377\376')"; mkdir "$(printf 'dir\351')"; echo c > "$(printf 'dir\351')/日本語"`;

/** Run by sh in a scratchpad. */
export const AWKWARD_TREE = String.raw`set -e
python3 -m venv --without-pip venv
git init -q repo && cd repo && echo one > a && git add a && git -c user.name=t -c user.email=t@example.invalid commit -qm first && cd ..
mkdir -p locked/inner empty/nested && echo kept > locked/inner/file && chmod 400 locked/inner/file && chmod 500 locked/inner locked
echo twin > twin-a && ln twin-a twin-b && ln twin-a empty/twin-c
ln -s /etc/hostname absolute && ln -s nowhere/at/all dangling && ln -s "$(printf 'to\377\n')x" odd-target
printf start > sparse && dd if=/dev/null of=sparse bs=1024k seek=40 2>/dev/null
printf end >> sparse && dd if=/dev/null of=sparse bs=1024k seek=50 2>/dev/null
mkfifo fifo
echo a > "$(printf 'new\nline')"
${ALLOWS_RAW_NAMES ? RAW_NAMES : 'echo c > 日本語'}
echo long > "$(printf '%0200d' 7)"; : > zero; echo old > old && touch -d 1999-01-02T03:04:05.678901 old
printf '#!/bin/sh\n' > run.sh && chmod 755 run.sh`;
