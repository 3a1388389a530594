import { bestEffort } from '../../base/errors.ts';
import { roomIn } from '../../base/space.ts';
import { count, shortId } from '../../base/text.ts';
import { formatAge, formatSize, localTime } from '../../base/units.ts';
import { type Context, storeObstacle } from '../../session/context.ts';
import { sizeWarning, storeBytes } from '../../session/tidy-up.ts';
import { readHead } from '../../store/manifest.ts';
import { allSessionStores } from '../../store/session-store.ts';
import type { Finding } from './finding.ts';

export function storeFindings(context: Context): Finding[] {
  const name = 'store';
  const obstacle = storeObstacle(context.store);
  if (obstacle) return [{ name, detail: obstacle, fix: 'Fix its permissions, or set CR_STORE.' }];
  const sessionStores = allSessionStores(context.store);
  const bytes = storeBytes(sessionStores);
  const detail = `${context.store}, ${count(sessionStores.length, 'session')}, ${formatSize(bytes)}`;
  const isFull = roomIn(context.store, context.config.minFreeSpace) <= 0;
  const newest = sessionStores.reduce(
    (time, sessionStore) => Math.max(time, bestEffort(() => readHead(sessionStore).manifest?.savedAt) ?? 0),
    0,
  );
  const findings: Finding[] = [{ name, detail, fix: sizeWarning(context, bytes) }];
  if (isFull)
    findings.push({
      name,
      detail: 'its volume is below the free-space floor',
      fix: 'Free some space, or lower the minFreeSpace setting.',
    });
  for (const { id } of sessionStores.filter((sessionStore) => sessionStore.damage()))
    findings.push({
      name,
      detail: `damage was found in session ${shortId(id)}`,
      fix: '`cr save --all` repairs what the live files still hold, and `cr snapshots verify` names the rest.',
    });
  return [
    ...findings,
    { name: 'last save', detail: newest ? `${localTime(newest)} (${formatAge(newest)})` : 'none yet' },
  ];
}
