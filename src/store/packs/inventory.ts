// Tells that no pack has gone missing or been cut short, at the price of one stat each.
// A manifest lists the packs of its day. Whoever later finds all chunks present, as a pruner does, lists them afresh.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent, PRIVATE_FILE } from '../../base/files.ts';
import { isObject } from '../../base/jsonc.ts';
import { isCount, shaped } from '../../base/shape.ts';
import type { Manifest } from '../manifest.ts';
import { seal, unseal } from '../seal.ts';
import type { SessionStore } from '../session-store.ts';

/** Sizes, by the packs' names. */
export type Inventory = Record<string, number>;

const isRecord = shaped<{ upTo: number; packs: Inventory }>({ upTo: isCount, packs: isObject });

const fileOf = (sessionStore: SessionStore): string => `${sessionStore.dir}${path.sep}inventory`;

/** The packs that hold a snapshot's chunks. Undefined if that is not known. */
export function expectedPacks(sessionStore: SessionStore, manifest: Manifest | undefined): Inventory | undefined {
  if (!manifest) return {};
  const file = fileOf(sessionStore);
  const record = fs.existsSync(file) && bestEffort(() => unseal(fs.readFileSync(file)));
  if (!isRecord(record)) return manifest.packs;
  if (record.upTo >= manifest.number) return record.packs;
  const later = Object.entries(manifest.packs ?? {}).filter(([name]) => Number.parseInt(name, 10) > record.upTo);
  return manifest.packs && { ...record.packs, ...Object.fromEntries(later) };
}

/** False means only that the chunks must be looked for. */
export function hasAllPacks(sessionStore: SessionStore, manifest: Manifest | undefined): boolean {
  const packs = expectedPacks(sessionStore, manifest);
  const isThere = ([name, size]: [string, number]): boolean =>
    /^[\w.-]+$/.test(name) && lstatIfPresent(`${sessionStore.dir}${path.sep}${name}`)?.size === size;
  return packs !== undefined && Object.entries(packs).every(isThere);
}

/** For when each chunk of snapshot `upTo` has been found, or is recorded as damaged. `leaving` are about to be removed. */
export function recordInventory(sessionStore: SessionStore, upTo: number, leaving: string[] = []): void {
  const packs: Inventory = {};
  for (const { file, kind, number } of sessionStore.files()) {
    const isKept = (kind === 'pack' || kind === 'list') && number <= upTo && !leaving.includes(file);
    const size = isKept ? lstatIfPresent(file)?.size : undefined;
    if (size !== undefined) packs[path.basename(file)] = size;
  }
  bestEffort(() => fs.writeFileSync(fileOf(sessionStore), seal({ upTo, packs }), PRIVATE_FILE));
}
