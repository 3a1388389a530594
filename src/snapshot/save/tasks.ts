// Sorts what has changed into the things that must be read, and committed, together.
import type { Entry } from '../../store/entry.ts';
import type { Change } from '../live-entry.ts';
import { logsOf, type Unit, unitOf } from '../units.ts';
import { inodeOf, isMovedTo } from './moves.ts';
import type { Survey } from './survey.ts';

/** A file, link or folder by itself, or a unit. */
export type Task = {
  survey: Survey;
  path: string;
  /** Of its changed files. */
  size: number;
  /** Deletions that are recorded only with it: of its own members, and of the old names of files that were moved. */
  deleted?: Entry[];
} & ({ unit?: undefined; change: Change } | { unit: Unit; changes: Change[] });

export type UnitTask = Extract<Task, { unit: Unit }>;

export const changesOf = (task: Task): Change[] => (task.unit ? task.changes : [task.change]);

/** `loose` are the deletions that belong to no task. */
export function groupIntoTasks(survey: Survey, deleted: Entry[]): { tasks: Task[]; loose: Entry[] } {
  const singles: Task[] = [];
  const ofUnits = new Map<string, UnitTask>();
  const unitTaskOf = (member: string): UnitTask | undefined => {
    const unit = unitOf(member, survey.known);
    if (unit && !ofUnits.has(unit.name))
      ofUnits.set(unit.name, { survey, path: unit.name, size: 0, unit, changes: [] });
    return unit && ofUnits.get(unit.name);
  };

  const byInode = new Map<number, { task: Task; change: Change }>();
  for (const change of survey.changes) {
    const task: Task = unitTaskOf(change.path) ?? { survey, path: change.path, size: 0, change };
    task.size += change.size;
    if (task.unit) task.changes.push(change);
    else singles.push(task);
    if (deleted.length > 0 && change.type !== 'dir') byInode.set(change.inode, { task, change });
  }
  const destinationOf = (entry: Entry): Task | undefined => {
    const moved = byInode.get(inodeOf(survey, entry));
    return isMovedTo(survey, entry, moved?.change) ? moved?.task : undefined;
  };
  const loose: Entry[] = [];
  for (const entry of deleted) {
    const task = unitTaskOf(entry.path) ?? destinationOf(entry);
    if (task) task.deleted ??= [];
    (task?.deleted ?? loose).push(entry);
  }
  // A unit that was moved whole goes with its new name.
  for (const task of ofUnits.values()) {
    const destination = task.changes.length === 0 && task.deleted?.map(destinationOf).find(Boolean);
    if (!destination) continue;
    destination.deleted = (destination.deleted ?? []).concat(task.deleted ?? []);
    ofUnits.delete(task.path);
  }
  return { tasks: singles.concat([...ofUnits.values()]), loose };
}

/** The paths at or beneath which a unit has its members. */
export const rootsOf = ({ name, make }: Unit): string[] => (make === 'file' ? [name, ...logsOf(name)] : [name]);

/** What another save must look at in order to do this task. */
export const pathsOf = ({ path, deleted = [] }: Task): string[] => [path, ...deleted.map((entry) => entry.path)];
