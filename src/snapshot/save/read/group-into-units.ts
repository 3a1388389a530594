// Sorts what has changed into the things that must be read, and committed, together.
import { parentOf } from '../../../base/names.ts';
import type { Entry } from '../../../store/entry.ts';
import type { LiveEntry } from '../../live-entry.ts';
import { databaseOf, isRepository, possibleRepositoryOf, repositoryOf, sidecarsOf } from '../../sqlite-and-git.ts';
import { inodeOf, isMovedTo } from '../moves.ts';
import type { Change, Survey } from '../survey.ts';

export interface Unit {
  /** `database` goes by names alone, until its header is read. */
  kind: 'file' | 'database' | 'repository';
  survey: Survey;
  path: string;
  /** Of its changed files. */
  size: number;
  changes: Change[];
  /** Deletions that are recorded only with it: of its own members, and of the old names of files that were moved. */
  deleted?: Entry[];
}

/** `apart` are the deletions that belong to no unit. */
export function groupIntoUnits(survey: Survey, deleted: Entry[]): { units: Unit[]; apart: Entry[] } {
  const units: Unit[] = [];
  const groups = new Map<string, Unit>();
  const paths = [...survey.changes.map(({ live }) => live.path), ...deleted.map(({ path }) => path)];
  const databases = new Set(paths.flatMap((path) => databaseOf(path) ?? []));
  const candidates = new Set(paths.flatMap((path) => repositoryOf(path) ?? possibleRepositoryOf(path) ?? []));
  const repositories = new Set(
    [...candidates].filter(
      (dir) => dir.endsWith('.git') || (survey.source.mountOf(dir) && isRepository(survey.source.fileOf(dir))),
    ),
  );
  /** The outermost, since its read takes in the others. */
  const repositoryAt = (dir: string): string | undefined =>
    dir === '' ? undefined : (repositoryAt(parentOf(dir)) ?? (repositories.has(dir) ? dir : undefined));
  const groupOf = (member: string): Unit | undefined => {
    const repository = repositories.size > 0 ? repositoryAt(parentOf(member)) : undefined;
    const path = repository ?? databaseOf(member) ?? (databases.has(member) ? member : undefined);
    if (path === undefined || groups.has(path)) return groups.get(path ?? '');
    const unit: Unit = { kind: repository ? 'repository' : 'database', survey, path, size: 0, changes: [] };
    units.push(unit);
    return groups.set(path, unit).get(path);
  };

  const byInode = new Map<number, { unit: Unit; live: LiveEntry }>();
  for (const change of survey.changes) {
    const { path, size, inode, type } = change.live;
    const group = groupOf(path);
    const unit = group ?? { kind: 'file', survey, path, size, changes: [change] };
    if (group) group.size += size;
    if (group) group.changes.push(change);
    else units.push(unit);
    if (deleted.length > 0 && type !== 'dir') byInode.set(inode, { unit, live: change.live });
  }
  const destinationOf = (entry: Entry): Unit | undefined => {
    const moved = byInode.get(inodeOf(survey, entry));
    return isMovedTo(survey, entry, moved?.live) ? moved?.unit : undefined;
  };
  const apart = deleted.filter((entry) => {
    const unit = groupOf(entry.path) ?? destinationOf(entry);
    if (unit && !unit.deleted?.push(entry)) unit.deleted = [entry];
    return !unit;
  });
  // A repository or a database that was moved whole goes with its new name.
  for (const group of groups.values()) {
    const destination = group.changes.length === 0 && group.deleted?.map(destinationOf).find(Boolean);
    if (!destination) continue;
    destination.deleted = (destination.deleted ?? []).concat(group.deleted ?? []);
    units.splice(units.indexOf(group), 1);
  }
  return { units, apart };
}

/** What another save must look at in order to do this unit's work. */
export const pathsOf = ({ kind, path, deleted = [] }: Unit): string[] => [
  path,
  ...(kind === 'repository' ? [] : sidecarsOf(path)),
  ...deleted.map((entry) => entry.path),
];
