import { expect, test } from 'vitest';
import { isLeftover, knownAmong, unitOf } from '../../src/snapshot/units.ts';

/** A name that ends in a slash is a folder. */
const knownOf = (names) =>
  knownAmong(
    names
      .split(' ')
      .map((name) => ({ path: `top/${name.replace(/\/$/, '')}`, type: name.endsWith('/') ? 'dir' : 'file' })),
  );

test.for([
  ['a.db a.db-wal', 'a.db', 'file', 'a.db'],
  ['a.db a.db-wal a.db-shm', 'a.db-shm', 'file', 'a.db'],
  ['a a-journal', 'a-journal', 'file', 'a'],
  ['a.duckdb a.duckdb.wal.checkpoint', 'a.duckdb', 'file', 'a.duckdb'],
  ['r/.git/HEAD', 'r/.git/modules/m/x-wal', 'git', 'r/.git'],
  ['bare/HEAD bare/objects/ bare/refs/', 'bare', 'git', 'bare'],
  ['d/CURRENT d/MANIFEST-000004', 'd/000005.ldb', 'leveldb', 'd'],
  ['d/marker.manifest.000001.MANIFEST-000001 d/MANIFEST-000001', 'd/2.sst', 'leveldb', 'd'],
  ['pg/base/1/PG_VERSION pg/PG_VERSION', 'pg/base/1/1259', 'postgres', 'pg'],
  ['aof/appendonly.aof.manifest', 'aof/appendonly.aof.1.base.rdb', 'redis', 'aof'],
])('among %s, %s is of the %s unit %s', ([names, path, make, name]) => {
  expect(unitOf(`top/${path}`, knownOf(names))).toEqual({ make, name: `top/${name}` });
});

test.for([
  ['test test-shm', 'test-shm'],
  ['notes/ notes-journal', 'notes-journal'],
  ['my my-journal/', 'my'],
  ['d/CURRENT d/x', 'd/x'],
  ['w/.git', 'w/.git'],
  ['CURRENT MANIFEST-000001 note', 'note'],
])('among %s, %s stands alone', ([names, path]) => {
  expect(unitOf(`top/${path}`, knownOf(names))).toBe(undefined);
});

test.for([
  ['r/.git/index.lock', true],
  ['r/.git/reftable/tables.list.lock', true],
  ['bare/refs/heads/main.lock', true],
  ['bare/main/Cargo.lock', false],
  ['r/yarn.lock', false],
  ['pg/postmaster.pid', true],
])('whether %s is left out of every save is %s', ([path, expected]) => {
  expect(isLeftover(`top/${path}`, knownOf('bare/HEAD bare/objects/ bare/refs/ pg/PG_VERSION'))).toBe(expected);
});
