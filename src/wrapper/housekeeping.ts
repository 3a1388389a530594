import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, PRIVATE_DIR, PRIVATE_FILE } from '../base/files.ts';
import { log } from '../base/log.ts';
import { formatSize, HOUR, sum } from '../base/units.ts';
import { findHomes } from '../claude/folders.ts';
import { readHead } from '../store/manifest.ts';
import { allVaults, type Vault } from '../store/vault.ts';
import { type Context, runsDirOf } from './context.ts';
import { activeRuns } from './run.ts';

const SESSIONS_QUICK_TO_MEASURE = 100;

/** Applies `forgetAfter` and measures the store, at most hourly if it is large. Returns warnings. */
export async function keepHouse(context: Context): Promise<string[]> {
  const vaults = allVaults(context.store);
  if (vaults.length > SESSIONS_QUICK_TO_MEASURE && !isDue(context)) return [];
  const { forgetAfter } = context.config;
  if (forgetAfter) {
    const isRunning = runningTest(context);
    for (const vault of vaults) {
      // A folder that is still there would only be saved again.
      if (
        !isOlderThan(vault, Date.now() - forgetAfter) ||
        isRunning(vault.id) ||
        findHomes(context.roots, vault.id).length > 0
      )
        continue;
      bestEffort(() => vault.remove());
      log(`forgot ${vault.id}, as the forgetAfter setting asks`);
    }
  }
  const warning = sizeWarning(context, storeBytes(vaults));
  return warning ? [warning] : [];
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
export function runningTest(context: Context): (id: string) => boolean {
  const ids = new Set(activeRuns(runsDirOf(context)).flatMap((run) => run.all('visit').map(({ id }) => id)));
  return (id) => ids.has(id);
}

function isDue({ state }: Context): boolean {
  const stamp = path.join(state, 'measured');
  if (Math.abs(Date.now() - (bestEffort(() => lstatIfPresent(stamp)?.mtimeMs) ?? 0)) < HOUR) return false;
  bestEffort(() => {
    fs.mkdirSync(state, PRIVATE_DIR);
    fs.writeFileSync(stamp, '\n', PRIVATE_FILE);
  });
  return true;
}
