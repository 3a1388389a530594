import os from 'node:os';
import path from 'node:path';
import { expect, test } from 'vitest';
import { joined, normalised, shown, withoutSecrets } from '../../../src/remote/rclone/address.ts';

test('a folder becomes absolute, and a remote stays as it was typed', () => {
  expect(normalised('~/copy')).toBe(path.join(os.homedir(), 'copy'));
  expect(normalised('./a:b')).toBe(path.resolve('a:b'));
  expect(normalised('my drive:cr')).toBe('my drive:cr');
  expect(['a:', 'a:b', 'a:b/'].map((address) => joined(address, 'c'))).toEqual(['a:c', 'a:b/c', 'a:b/c']);
});

test.for(['secret', 'se/cr@et'])('promise 7: a URL given as the remote keeps its password %s', (password) => {
  const address = `sftp://bob:${password}@127.0.0.1/cr`;
  expect(shown(address)).toBe('sftp://…@127.0.0.1/cr');
  expect(withoutSecrets(`for "${address}/sessions"`, address)).toBe('for "sftp://…@127.0.0.1/cr/sessions"');
});

test('promise 7: credentials in a connection string or a URL are never shown', () => {
  const address = `:webdav,url='http://127.0.0.1:1',pass="hun:ter2",bearer_token=abcdef:cr`;
  expect(shown(address)).toBe(':webdav,…:cr');
  const logged = `"${address}/sessions": hun:ter2 abcdef Get "http://me:pw@127.0.0.1/x?Signature=s1g": refused`;
  expect(withoutSecrets(logged, address)).toBe('":webdav,…:cr/sessions": … … Get "http://…@127.0.0.1/x": refused');
});
