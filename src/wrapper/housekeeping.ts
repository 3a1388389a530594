import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, messageOf } from '../base/errors.ts';
import { lstatIfPresent, PRIVATE_DIR, PRIVATE_FILE } from '../base/files.ts';
import { log } from '../base/log.ts';
import { formatSize, HOUR, sum } from '../base/units.ts';
import { findHomes } from '../claude/folders.ts';
import { readHead, readManifests } from '../store/manifest.ts';
import { numbersToKeep } from '../store/retention.ts';
import { allVaults, type Vault } from '../store/vault.ts';
import { type Context, runsDirOf } from './context.ts';
import { activeRuns, type Run } from './run.ts';

const SESSIONS_QUICK_TO_MEASURE = 100;
const THINNING_MS = 500;

/** Tidies the store after a save. What is costly happens at most hourly. Returns warnings. */
export async function keepHouse(context: Context): Promise<string[]> {
  const vaults = allVaults(context.store);
  const isHourUp = isDue(context);
  if (vaults.length > SESSIONS_QUICK_TO_MEASURE && !isHourUp) return [];
  if (context.config.forgetAfter) forgetExpired(context, vaults, Date.now() - context.config.forgetAfter);
  if (isHourUp) await thinEnded(context, vaults);
  const warning = sizeWarning(context, storeBytes(vaults));
  return warning ? [warning] : [];
}

/** Returns a warning if it fails. */
export async function thin(context: Context, vault: Vault, signal?: AbortSignal): Promise<string[]> {
  if (signal?.aborted) return [];
  try {
    await (await import('../store/prune.ts')).prune(vault, { minFreeSpace: context.config.minFreeSpace, signal });
    return [];
  } catch (error) {
    return [`its history is not being thinned (${messageOf(error)}); see \`cr snapshots prune\``];
  }
}

/** A session that has ended makes no saves of its own to set off its thinning. The order varies so that each gets a turn. */
async function thinEnded(context: Context, vaults: Vault[]): Promise<void> {
  const end = Date.now() + THINNING_MS;
  const start = Math.floor(Math.random() * vaults.length);
  for (const vault of [...vaults.slice(start), ...vaults.slice(0, start)]) {
    if (Date.now() > end) return;
    const manifests = bestEffort(() => readManifests(vault)) ?? [];
    if (numbersToKeep(manifests, Date.now()).size < manifests.length)
      await thin(context, vault, AbortSignal.timeout(THINNING_MS));
  }
}

function forgetExpired(context: Context, vaults: Vault[], before: number): void {
  const isRunning = runningTest(context);
  // A session whose folder is still there would only be saved again.
  const isInUse = (id: string): boolean => isRunning(id) || findHomes(context.roots, id).length > 0;
  for (const vault of vaults.filter((vault) => isOlderThan(vault, before) && !isInUse(vault.id))) {
    bestEffort(() => vault.remove());
    log(`forgot ${vault.id}, as the forgetAfter setting asks`);
  }
}

export const storeBytes = (vaults: Vault[]): number =>
  sum(vaults, (vault) => bestEffort(() => vault.storedBytes()) ?? 0);

export const sizeWarning = ({ config }: Context, bytes: number): string | undefined =>
  bytes > config.warnStoreSize
    ? `the store has grown to ${formatSize(bytes)}; \`cr snapshots prune --older-than 30d\` frees space, and the warnStoreSize setting moves this warning`
    : undefined;

/** False for a session whose newest snapshot cannot be read, since its age is then unknown. */
export function isOlderThan(vault: Vault, time: number): boolean {
  const head = bestEffort(() => readHead(vault));
  return head?.problems.length === 0 && head.manifest !== undefined && head.manifest.time < time;
}

/** Tells whether a checkpoint loop is looking after a session just now. */
export function runningTest(context: Context, except?: Run): (id: string) => boolean {
  const ids = new Set(
    activeRuns(runsDirOf(context))
      .filter(({ dir }) => dir !== except?.dir)
      .flatMap((run) => run.all('visit').map(({ id }) => id)),
  );
  return (id) => ids.has(id);
}

function isDue({ state }: Context): boolean {
  const stamp = path.join(state, 'tidied');
  if (Math.abs(Date.now() - (bestEffort(() => lstatIfPresent(stamp)?.mtimeMs) ?? 0)) < HOUR) return false;
  bestEffort(() => {
    fs.mkdirSync(state, PRIVATE_DIR);
    fs.writeFileSync(stamp, '\n', PRIVATE_FILE);
  });
  return true;
}
