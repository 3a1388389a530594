import type { Omission } from '../../../base/errors.ts';
import { SECOND } from '../../../base/units.ts';
import { type Entry, isCurrent, sightingIn } from '../../../store/entry.ts';
import { isCutShort } from '../../crash-damage.ts';
import { type Change, DISTRUSTED } from '../../live-entry.ts';
import { type Observation, observeAbsences } from '../commit/reconcile.ts';
import { isMarkerIntact } from '../judge.ts';
import type { SaveResult } from '../request.ts';
import type { Survey } from '../survey.ts';
import { changesOf, pathsOf, type Task, type UnitTask } from '../tasks.ts';
import { DATABASE, type Reading, readFile } from './file.ts';
import { readTorn, readUnit } from './unit.ts';

/** How long to wait for a unit to stand still: briefly if another save can take over, since small files are waiting. */
const PATIENCE = { brief: SECOND / 4, full: 2 * SECOND };
const STAYS_AS_IT_WAS = 'it kept changing, so its last whole version stays current';

export interface Outcome extends Pick<SaveResult, 'skipped' | 'unfitted' | 'deferred' | 'unsettled' | 'problems'> {
  /** Files and units that never stood still. */
  moving: Omission[];
}

/** Returns what to commit, and adds to `outcome` whatever else there is to say. */
export async function readTask(reading: Reading, task: Task, outcome: Outcome): Promise<Observation[]> {
  const observations = await observe(reading, task, outcome);
  if (observations.length === 0 || observations.some(isUnsettled)) outcome.unsettled.push(task.path);
  return observations;
}

const isUnsettled = ({ kind, entry }: Observation): boolean =>
  kind === 'torn' || (kind === 'seen' && (entry.writing === true || entry.seen[0]?.[2] === DISTRUSTED));

async function observe(reading: Reading, task: Task, outcome: Outcome): Promise<Observation[]> {
  const { survey, path, deleted } = task;
  for (const change of changesOf(task)) {
    if (!mayBeCrashDamage(reading, task, change)) continue;
    const { history } = reading.batches.listing;
    if (!(await isCutShort(history, survey.source.fileOf(change.path), change, change.current as Entry))) continue;
    outcome.problems.push(
      `${change.path} was cut short, as by a crash; the saved version stays, and \`cr restore\` puts it back`,
    );
    return [];
  }
  if (task.unit) return observeUnit(reading, task, outcome);
  const read = await readFile(reading, survey, task.change);
  if (read === DATABASE)
    return observeUnit(reading, { ...task, unit: { name: path, make: 'file' }, changes: [task.change] }, outcome);
  if (read?.kind === 'torn') outcome.moving.push({ path, reason: STAYS_AS_IT_WAS });
  if (read?.kind === 'seen' && !read.isAppended) await weigh(reading, survey, task.change, read, outcome);
  const own = read ? [read] : [];
  return deleted ? own.concat(observeAbsences('deleted', survey.folder.id, deleted)) : own;
}

async function observeUnit(reading: Reading, task: UnitTask, outcome: Outcome): Promise<Observation[]> {
  const { path, size } = task;
  const mayDefer = reading.saving.slice.defers !== undefined;
  const observations = await readUnit(reading, task, mayDefer ? PATIENCE.brief : PATIENCE.full);
  if (observations) return observations;
  if (mayDefer) {
    outcome.deferred.push({ paths: pathsOf(task), size });
    return [];
  }
  const isSaved = (await reading.batches.listing.versionsOf(path)).some(isCurrent);
  outcome.moving.push({ path, reason: isSaved ? STAYS_AS_IT_WAS : 'it kept changing, so no whole copy could be had' });
  return readTorn(reading, task);
}

function mayBeCrashDamage({ saving }: Reading, { survey, unit }: Task, live: Change): boolean {
  const { held, current } = live;
  if (!current || live.mtime > current.mtime) return false;
  if (held && held !== current) return false;
  if (survey.source.mountOf(live.path)?.weigh) return false;
  // A reflog is not worth holding the repository up for.
  if (unit?.make === 'git' && live.path.includes('/logs/')) return false;
  // A return to a backup looks the same, but it is another file, or happens while the session is at work.
  if (live.mtime === current.mtime || !isMarkerIntact(survey.folder, survey)) return true;
  const isSameFile = live.inode === sightingIn(current, survey.folder.id)?.[2];
  return isSameFile && !['open', 'working'].includes(saving.session.activity());
}

/** Lets a mount say whether what was read is to replace the current version. */
async function weigh({ batches }: Reading, { source }: Survey, live: Change, read: Observation, outcome: Outcome) {
  const { path, held, current } = live;
  const found = current && { history: batches.listing.history, file: source.fileOf(path), live, held, current };
  const weighed = found && (await source.mountOf(path)?.weigh?.(found));
  if (!weighed) return;
  read.wins = weighed.wins;
  if (weighed.wins) batches.keepParent('drops');
  if (weighed.notice) outcome.problems.push(weighed.notice);
}
