// Which files a push sends, and which it removes from this store's folder on the remote.
import fs from 'node:fs';
import path from 'node:path';
import { ifExpected } from '../../base/errors.ts';
import { sum } from '../../base/lists.ts';
import { KiB } from '../../base/units.ts';
import { readManifests } from '../../store/manifest.ts';
import { listFrames, readFrame } from '../../store/packs/frame.ts';
import { sha256 } from '../../store/seal.ts';
import { indexKey, indexName, isManifestName, isSummaryName } from '../layout.ts';
import type { Pushed } from '../records.ts';
import { damageInHistory, type Frozen } from './freeze.ts';

const INDEXED_FROM_BYTES = 256 * KiB;

export interface Plan {
  /** The folder on the remote, and the size of each file that it is to have. */
  dir: string;
  sizes: Map<string, number>;
  due: string[];
  obsolete: string[];
  /** Of those that can be read. */
  manifests: Pushed['manifests'];
  /** Something was forgotten since the last push. */
  erases: boolean;
  /** What is wrong with an older snapshot here. The remote may have the only good copy of it, so it loses nothing. */
  damage?: string;
}

type Sizes = Plan['sizes'];

export const bytesOf = ({ sizes }: Plan, names: string[]): number => sum(names, (name) => sizes.get(name) ?? 0);

export async function planPush(frozen: Frozen, dir: string, there: Sizes, pushed: Pushed | undefined): Promise<Plan> {
  const plan = mirroring(frozen, dir, there, pushed);
  const displaces = [...plan.obsolete, ...plan.due].some((name) => there.has(name) && !isSummaryName(name));
  const damage = displaces && !plan.erases && (await damageInHistory(frozen, new Set(plan.due)));
  return damage ? { ...(await onlyAdding(frozen, plan, there)), damage } : plan;
}

function mirroring(frozen: Frozen, dir: string, there: Sizes, pushed: Pushed | undefined): Plan {
  const { sessionStore } = frozen;
  writeIndexes(frozen);
  const names = fs.readdirSync(sessionStore.dir);
  const sizes = new Map(names.map((name) => [name, fs.statSync(path.join(sessionStore.dir, name)).size]));
  const files = readManifests(sessionStore).map(({ number }) => sessionStore.fileFor(number, 'snapshot'));
  const manifests = Object.fromEntries(
    files.map((file) => [path.basename(file), sha256(fs.readFileSync(file)).slice(0, 16)]),
  );
  const isThere = (name: string): boolean =>
    there.get(name) === sizes.get(name) && manifests[name] === pushed?.manifests[name];
  const due = pushed?.isDamaged ? names : names.filter((name) => !isThere(name));

  const isRewritten = ([name, hash]: [string, string]): boolean => (manifests[name] ?? hash) !== hash;
  const erases =
    Object.entries(pushed?.manifests ?? {}).some(isRewritten) ||
    (frozen.manifest.lastForget ?? 0) > (pushed?.snapshot ?? 0);
  return { dir, sizes, due, obsolete: [...there.keys()].filter((name) => !sizes.has(name)), manifests, erases };
}

/** Sends nothing that may be worse than what is there. A pack never changes, so the shorter of two was cut off. */
async function onlyAdding({ sessionStore }: Frozen, plan: Plan, there: Sizes): Promise<Plan> {
  const isNoWorse = async (name: string): Promise<boolean> => {
    if (isManifestName(name)) return name in plan.manifests;
    const gain = (plan.sizes.get(name) ?? 0) - (there.get(name) ?? -1);
    return gain === 0 ? isIntactPack(path.join(sessionStore.dir, name)).catch(ifExpected(false)) : gain > 0;
  };
  const due: string[] = [];
  for (const name of plan.due) if (await isNoWorse(name)) due.push(name);
  const obsolete = plan.obsolete.filter(isSummaryName);
  const kept = [...there].filter(([name]) => !obsolete.includes(name));
  return {
    ...plan,
    due,
    obsolete,
    sizes: new Map([...kept, ...[...plan.sizes].filter(([name]) => due.includes(name))]),
  };
}

async function isIntactPack(file: string): Promise<boolean> {
  const { frames, isWhole } = listFrames(file);
  for (const frame of frames) await readFrame(frame);
  return isWhole;
}

function writeIndexes({ history }: Frozen): void {
  history.data.refresh();
  for (const { file, frames } of history.data.packs.values()) {
    if (sum(frames, (frame) => frame.length) < INDEXED_FROM_BYTES) continue;
    const keys = frames.flatMap((frame) => frame.chunks.map(([id]) => indexKey(id)));
    fs.writeFileSync(indexName(file), keys.join('\n'));
  }
}
