// Each takes away one sync, lock, order or check: in `file` under src/, the text `from` becomes `to`, or goes.
// `caughtBy` is a file under test/, and words from the name of the test in it that must then fail.

const afterACut = (command) => ['power-cuts/simulated.slow.test.js', `${command} survives a power cut`];
const afterAKillAndACut = (command) => ['power-cuts/simulated.slow.test.js', `${command} is killed before any sync`];

export const BREAKS = {
  'sync: removed snapshots, before their chunks go': {
    file: 'store/prune.ts',
    from: 'syncFolder(sessionStore.dir);',
    caughtBy: afterACut('a prune that repacks'),
  },
  'sync: a new pack, before the packs that it replaces go': {
    file: 'store/packs/repack.ts',
    from: 'syncFolder(sessionStore.dir);',
    caughtBy: afterACut('a prune that repacks'),
  },
  'sync: the bytes of a pack': {
    file: 'store/packs/pack-writer.ts',
    from: 'await this.sync(fd);',
    caughtBy: afterACut('a later save'),
  },
  'sync: the bytes of a manifest': {
    file: 'base/durable.ts',
    from: 'fs.fsyncSync(fd);',
    caughtBy: afterACut('a later save'),
  },
  'sync: the names of packs, before a manifest needs them': {
    file: 'store/publish.ts',
    from: 'syncFolder(sessionStore.dir); // the names',
    to: '//',
    caughtBy: afterACut('a later save'),
  },
  'sync: a snapshot, before the save says that it is saved': {
    file: 'store/publish.ts',
    from: 'onVisible();\n    syncFolder(sessionStore.dir);',
    to: 'onVisible();',
    caughtBy: afterACut('a later save'),
  },
  'sync: the snapshot of a writer that was killed': {
    file: 'store/publish.ts',
    from: "'last'))) return;\n  syncFolder(sessionStore.dir);",
    to: "'last'))) return;",
    caughtBy: afterAKillAndACut('a later save'),
  },
  'sync: the removal of what was forgotten': {
    file: 'store/forget.ts',
    from: 'syncFolder(sessionStore.dir);',
    caughtBy: afterACut('forgetting a path'),
  },
  'sync: a folder remote, before the push says that it is pushed': {
    file: 'remote/rclone/remote.ts',
    from: "withFile(path.join(folder, name), 'r+', fs.fsyncSync);",
    to: ';',
    caughtBy: afterACut('a push'),
  },
  'sync: the files of a folder behind crypt': {
    file: 'remote/rclone/remote.ts',
    from: 'filesIn(folder);',
    to: '[];',
    caughtBy: afterACut('an encrypted push'),
  },
  'lock: a session, across processes': {
    file: 'session/running.ts',
    from: 'while (!claim(file))',
    to: 'while (false)',
    caughtBy: ['session/running.test.js', 'a restore waits while another process has the session'],
  },
  'lock: the right to remove a dead claim': {
    file: 'base/claim.ts',
    from: 'if (!claim(right)) return false;',
    caughtBy: ['base/claim.test.js', 'of two that find a claim dead'],
  },
  "order: a pull's record, before its snapshot": {
    file: 'remote/pull/commit.ts',
    from: 'arriving: plan.record.version,',
    caughtBy: afterACut('a pull'),
  },
  'order: a prune looks again for a snapshot that forget has put back': {
    file: 'store/prune.ts',
    from: 'round <= 2',
    to: 'round <= 1',
    caughtBy: ['store/beside-a-prune.test.js', 'comes back in the middle of the prune'],
  },
  'order: --free looks at a file again once it is aside': {
    file: 'session/free/remove.ts',
    from: '!obstacle && isAsChecked(moved.get(live.path), live)',
    to: '!obstacle',
    caughtBy: ['session/free/free.test.js', 'a write between the last look at a file and its removal'],
  },
  'check: no other commit has changed the paths that a save saw': {
    file: 'snapshot/save/commit/next-snapshot.ts',
    from: 'observations.some(isOutdated)',
    to: 'false',
    caughtBy: ['snapshot/save/moments.test.js', 'a slow save does not put an older version'],
  },
  'check: no other commit has dropped the chunks that a save reuses': {
    file: 'snapshot/save/commit/next-snapshot.ts',
    from: '!named.has(id)',
    to: 'false',
    caughtBy: ['snapshot/save/moments.test.js', 'a slow save does not name chunks'],
  },
  'check: a number was never used': {
    file: 'store/publish.ts',
    from: 'if (sessionStore.numbers().highest !== number - 1) throw new OvertakenError();',
    caughtBy: ['store/faults.test.js', 'a number that was used and pruned'],
  },
  'check: the writer of an unfinished pack has ended': {
    file: 'store/prune.ts',
    from: "isSignerAlive(suffix) === 'no'",
    to: "isSignerAlive(suffix) !== 'yes'",
    caughtBy: ['store/beside-a-prune.test.js', 'an unfinished pack goes only if'],
  },
  'check: a frame from the WebAssembly codec reads back': {
    file: 'store/packs/codec.ts',
    from: 'data.equals(zstd.decompress(frame) ?? Buffer.of())',
    to: 'true',
    caughtBy: ['store/packs/codec.test.js', 'nothing is stored by a WebAssembly codec'],
  },
  'check: --free reads the store back': {
    file: 'session/free/free.ts',
    from: 'if (damage === undefined) return plans;',
    to: 'return plans;',
    caughtBy: ['session/free/free.test.js', 'nothing goes when the store is damaged'],
  },
  'check: the marker, before an absence counts as a deletion': {
    file: 'snapshot/save/judge.ts',
    from: "'the marker is gone': 'lost'",
    to: "'the marker is gone': 'deleted'",
    caughtBy: ['snapshot/save/judge.test.js', 'marker is gone'],
  },
  'check: a file was not cut short by a crash': {
    file: 'snapshot/crash-damage.ts',
    from: 'return isShorter || isZeroed;',
    to: 'return false;',
    caughtBy: ['snapshot/save/moments.test.js', 'no newer'],
  },
};
