import type { Omission } from '../../../base/errors.ts';
import { needsBreak, sleep, takeBreak } from '../../../base/event-loop.ts';
import { sum } from '../../../base/lists.ts';
import { NoRoomError } from '../../../base/space.ts';
import { count } from '../../../base/text.ts';
import { MiB } from '../../../base/units.ts';
import { CHUNK_BYTES } from '../../../store/draft.ts';
import { changedWithin, isUnchanged, TICK_MS } from '../../live-entry.ts';
import { STOPPED, UnreadError } from '../../read-entry.ts';
import type { Batches } from '../commit/batches.ts';
import { pendingAfterBatch } from '../commit/omissions.ts';
import type { Saving } from '../request.ts';
import { changesOf, pathsOf, type Task } from '../tasks.ts';
import type { Reading } from './file.ts';
import { inReadOrder } from './limits.ts';
import { type Outcome, readTask } from './read-task.ts';

const LARGE_TASK_BYTES = 64 * MiB;
const MOST_NAMED_WHEN_STOPPED = 10;
/** Reading a listing of this many parts is worth it, to find a copy of a large file. */
const MOST_PARTS_SEARCHED = 100;

/** Empties `tasks` into `batches`, small ones first. `refused` has the reason for each path that the limits keep out. */
export async function readChanges(
  tasks: Task[],
  refused: Map<string, string>,
  batches: Batches,
  saving: Saving,
): Promise<Outcome> {
  const outcome: Outcome = { skipped: [], moving: [], unfitted: [], deferred: [], unsettled: [], problems: [] };
  const queue = choose(inReadOrder(tasks.splice(0), saving.order), refused, saving, outcome).reverse();
  if (queue.length === 0) return outcome;
  const reading = await prepare(queue, batches, saving);
  const unreached: string[] = [];
  for (let task = queue.pop(); task; task = queue.pop()) {
    const { path, size } = task;
    if (needsBreak()) await takeBreak();
    if (reading.signal?.aborted && (task.unit || task.change.type !== 'dir')) {
      if (!isSavedAlready(task)) unreached.push(path);
      continue;
    }
    try {
      if (batches.isDue(size >= LARGE_TASK_BYTES)) {
        const left = [...outcome.deferred.map(({ paths }) => ({ path: paths[0] as string })), task].concat(queue);
        await batches.commit((parent) => ({ pending: pendingAfterBatch(parent, left, saving.slice.scope) }));
      }
      batches.add(await readTask(reading, task, outcome));
    } catch (error) {
      if (!(error instanceof UnreadError || error instanceof NoRoomError)) throw error;
      if (error instanceof NoRoomError) outcome.unfitted.push({ path, size: size * batches.draft.compressedShare });
      if (!('isGone' in error && error.isGone)) outcome.skipped.push({ path, reason: error.message });
      if (task.unit) outcome.unsettled.push(path);
      batches.dropPartialFile();
    }
  }
  outcome.skipped.push(...stoppedBefore(unreached));
  return outcome;
}

function stoppedBefore(paths: string[]): Omission[] {
  const named = paths.slice(0, MOST_NAMED_WHEN_STOPPED).map((path) => ({ path, reason: STOPPED }));
  const more = paths.length - named.length;
  return more > 0
    ? [...named, { path: '.', reason: `the save was stopped before ${count(more, 'more file')}` }]
    : named;
}

/** It was being written when it was saved, and only wants a second look. */
const isSavedAlready = (task: Task): boolean =>
  !task.deleted &&
  changesOf(task).every((live) => live.held?.writing && isUnchanged(live, live.held, task.survey.folder.id));

function choose(tasks: Task[], refused: Map<string, string>, { slice }: Saving, outcome: Outcome): Task[] {
  const taken = { bytes: 0, count: 0 };
  for (const [path, reason] of refused) outcome.skipped.push({ path, reason });
  return tasks.filter((task) => {
    const member = refused.size > 0 ? changesOf(task).find(({ path }) => refused.has(path))?.path : undefined;
    if (member && member !== task.path)
      outcome.skipped.push({ path: task.path, reason: `it is of no use without ${member}` });
    if (member) return false;
    if (slice.defers?.(task, taken)) {
      outcome.deferred.push({ paths: pathsOf(task), size: task.size });
      return false;
    }
    taken.bytes += task.size;
    taken.count += task.unit ? task.changes.length : 1;
    return true;
  });
}

async function prepare(tasks: Task[], batches: Batches, saving: Saving): Promise<Reading> {
  const { listing } = batches;
  const { signal, onProgress } = saving.control;
  const hasLargeNewFile = tasks.some(
    (task) => task.size > MiB && changesOf(task).some(({ held, size }) => !held && size > MiB),
  );
  if (hasLargeNewFile && listing.parts.length <= MOST_PARTS_SEARCHED) await listing.entriesOf(listing.parts.keys());
  for (const entries of listing.loadedEntries()) batches.draft.mayReuse(entries);
  // Waiting out the tick of the last write is cheaper than reading the file again next time.
  if (tasks.some((task) => changesOf(task).some((live) => changedWithin(live, TICK_MS)))) await sleep(TICK_MS + 2);
  const total = sum(tasks, ({ size }) => size);
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
    onProgress?.(Math.min(done, total), total);
  };
  return { batches, saving, signal, onBytes, buffer: Buffer.allocUnsafe(CHUNK_BYTES), hardlinked: new Map() };
}
