import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { removeTree } from '../../scripts/sandbox.mjs';
import { CrError } from '../../src/base/errors.ts';
import { openNewest } from '../../src/store/history.ts';
import { PackWriter } from '../../src/store/packs/pack-writer.ts';
import { prune } from '../../src/store/prune.ts';
import { seal, sha256 } from '../../src/store/seal.ts';
import { verify } from '../../src/store/verify.ts';
import { test } from '../helpers/box.js';
import { restoreNow, saveNow, storeOf } from '../helpers/store.js';
import { flipByte, writeTree } from '../helpers/tree.js';

test('a flipped byte anywhere in a small store is noticed', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'some text' });
  await saveNow(storeOf(box), box.session);
  for (const { file, kind } of storeOf(box).files()) {
    for (let at = 0; at < fs.statSync(file).size; at += 3) {
      flipByte(file, at);
      const { problems, files } = await verify(storeOf(box));
      expect(problems.length + files.length, `${kind} byte ${at}`).toBeGreaterThan(0);
      flipByte(file, at);
    }
  }
});

test('promise 7, contained: fuzzed manifests and listings cause no crash and no write outside the target', async ({
  box,
}) => {
  writeTree(box.session, { 'scratchpad/d/a': 'text', 'scratchpad/l': { link: box.project } });
  await saveNow(storeOf(box), box.session);
  const sessionStore = storeOf(box);
  const { manifest, entries } = await openNewest(sessionStore);
  const escapes = fc.constantFrom(
    '../x',
    `${box.project}/x`,
    'scratchpad/l/x',
    'scratchpad/l',
    'scratchpad/d',
    'scratchpad/../../x',
    'link',
    'dir',
    'file',
    box.project,
    -1,
    2 ** 53,
  );
  const value = fc.oneof(escapes, escapes, fc.jsonValue({ maxDepth: 2 }));
  const edits = (keys) => fc.array(fc.tuple(fc.nat(9), fc.constantFrom(...keys), value), { maxLength: 2 });
  const target = path.join(box.home, 'deep/target');
  const property = fc.asyncProperty(
    edits(['path', 'path', 'path', 'target', 'hardlink', ...Object.keys(entries[0])]),
    fc.oneof(fc.constant([]), edits(Object.keys(manifest))),
    async (entryEdits, manifestEdits) => {
      const fuzzed = structuredClone(entries);
      for (const [index, key, to] of entryEdits) fuzzed[index % fuzzed.length][key] = to;
      const [number, json] = [2, Buffer.from(JSON.stringify(fuzzed))];
      const list = new PackWriter(sessionStore, 'list');
      await list.add(sha256(json), json);
      await list.finish(number);
      const forged = {
        ...manifest,
        number,
        parts: [{ chunks: [sha256(json)], first: '' }],
        ...Object.fromEntries(manifestEdits.map(([, ...edit]) => edit)),
      };
      fs.writeFileSync(sessionStore.fileFor(number, 'snapshot'), seal(forged));
      for (const action of [
        () => restoreNow(sessionStore, target, { replace: 'nothing' }),
        () => verify(sessionStore),
        () => prune(sessionStore, { dryRun: true }),
      ]) {
        await action().catch((error) => expect(error).toBeInstanceOf(CrError));
      }
      expect([
        fs.readdirSync(box.project),
        fs.readdirSync(path.dirname(target)).filter((name) => name !== 'target'),
      ]).toEqual([[], []]);
      removeTree(target);
      for (const stored of sessionStore.files()) if (stored.number > 1) fs.rmSync(stored.file);
    },
  );
  fs.mkdirSync(target, { recursive: true });
  await fc.assert(property, { seed: 6, numRuns: 300 });
});
