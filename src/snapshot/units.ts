// Files that are sound only together: a database with its logs, or a folder that one program owns.
// A program that survives `kill -9` opens any state that its files really had, so a new make needs only a row here.
import { parentOf } from '../base/names.ts';

/** A kind of folder. The patterns other than `signs` match a path inside it, from the slash on. */
interface Make {
  /** Its folder has a name of each of these forms. */
  signs: RegExp[];
  /** Needed by the program, so no exclude pattern takes it in passing. By default, everything is. */
  vital?: RegExp;
  /** Written from front to back, and of use up to wherever it ends. */
  log?: RegExp;
  /** Belongs to a process that will be dead by the time of a restore, and so is never saved. */
  leftover?: RegExp;
  /** Removed as the program goes, and would mislead it if it came back later. */
  transient?: RegExp;
  /** Named by its content, so that those of two copies can lie side by side. */
  shared?: RegExp;
  /** Changed by work, and not by looking or tidying. By default, everything is. */
  work?: RegExp;
  /** Tidying moves transient members into it. It then holds their work, though its time shows none. */
  packed?: RegExp;
  /** Does harm beside the members of another moment. By default, everything does. */
  bound?: RegExp;
}

const GIT_STATE = /\/(refs\/.|\w+_HEAD$|MERGE_\w+$|AUTO_MERGE$|rebase-(merge|apply)(\/|$)|sequencer(\/|$))/s;

const FOLDERS = {
  git: {
    signs: [/^HEAD$/, /^objects$/, /^refs$/],
    // A bare repository may have its worktrees inside it.
    vital: /^\/([^/]*$|(refs|reftable|objects|logs|modules|worktrees|info|hooks|lfs|rebase-\w+|sequencer)\/)/,
    leftover:
      /^\/([^/]+|(refs|reftable|objects|logs|modules|worktrees|info)\/.+)\.lock$|\/objects\/.*\/(tmp_|\.tmp-)[^/]*$/s,
    transient: GIT_STATE,
    // Objects and settings are needed whenever they are from.
    bound: GIT_STATE,
    shared: /\/objects\/([0-9a-f]{2}(\/|$)|pack\/pack-)/,
    work: /^(?!.*\/refs\/remotes\/).*\/(HEAD$|config$|refs\/|reftable\/)/s,
    packed: /\/packed-refs$/,
  },
  /** Also RocksDB and Pebble. */
  leveldb: { signs: [/^CURRENT$|^marker\.manifest\./, /^MANIFEST-\d+$/], log: /^\/\d+\.log$/ },
  postgres: { signs: [/^PG_VERSION$/], log: /^\/pg_wal\/[0-9A-F]{24}$/, leftover: /^\/postmaster\.pid$/ },
  redis: { signs: [/\.aof\.manifest$/], log: /\.incr\.aof$/ },
} satisfies Record<string, Make>;

/** What SQLite and DuckDB add to a database's name. */
const LOGS = ['-journal', '-wal', '.wal', '.wal.checkpoint', '.wal.recovery'];
/** SQLite builds it again from the log. */
const INDEX = '-shm';
/** How a database that has no log just now is known: these bytes at this offset. */
const HEADERS: [offset: number, magic: Buffer][] = [
  [0, Buffer.from('SQLite format 3\0')],
  [8, Buffer.from('DUCK')],
];

export interface Unit {
  /** The path of the database file, or of the folder. */
  name: string;
  make: 'file' | keyof typeof FOLDERS;
}

type Member = { path: string; size: number };

const MAKES = Object.entries(FOLDERS) as [Unit['make'], Make][];
const ANY_LOG = new RegExp(`(${LOGS.join('|')})$`);
const ANY_SIGN = new RegExp(MAKES.flatMap(([, { signs }]) => signs.map(({ source }) => source)).join('|'));

/** What the names in a tree show of its units. */
export class Known {
  private readonly signs = new Map<string, Set<string>>();
  private readonly makes = new Map<string, Unit['make']>();
  private readonly logs = new Set<string>();
  private readonly files = new Set<string>();
  private readonly isFolder: (path: string) => boolean;

  constructor(isFolder: (path: string) => boolean) {
    this.isFolder = isFolder;
  }

  /** Takes note that `folder` has something called `name`. */
  add(folder: string, name: string): void {
    if (ANY_LOG.test(name)) this.addLog(folder ? `${folder}/${name}` : name);
    // A top folder is never a unit, or one busy program would hold up all that is in it.
    if (!folder.includes('/') || !ANY_SIGN.test(name)) return;
    this.signs.set(folder, (this.signs.get(folder) ?? new Set<string>()).add(name));
    const names = [...(this.signs.get(folder) ?? [])];
    const [make] = MAKES.find(([, { signs }]) => signs.every((sign) => names.some((own) => sign.test(own)))) ?? [];
    if (make) this.makes.set(folder, make);
  }

  addPath(path: string): void {
    this.add(parentOf(path), path.slice(path.lastIndexOf('/') + 1));
  }

  /** The outermost folder unit that `path` is, or lies beneath. */
  folderAround(path: string): Unit | undefined {
    if (this.makes.size === 0 && !path.includes('.git/')) return undefined;
    for (let end = path.indexOf('/'); ; end = path.indexOf('/', end + 1)) {
      const name = end < 0 ? path : path.slice(0, end);
      const make = end >= 0 && /(^|\/)\.git$/.test(name) ? 'git' : this.makes.get(name);
      if (make) return { name, make };
      if (end < 0) return undefined;
    }
  }

  /** The file unit that `path` is the database, a log or the index of. */
  fileAround(path: string): Unit | undefined {
    if (this.logs.size === 0) return undefined;
    if (this.logs.has(path)) return { name: fileOfLog(path) as string, make: 'file' };
    const name = path.endsWith(INDEX) ? path.slice(0, -INDEX.length) : path;
    return this.files.has(name) ? { name, make: 'file' } : undefined;
  }

  private addLog(path: string): void {
    const file = fileOfLog(path);
    if (!file || this.isFolder(path) || this.isFolder(file)) return;
    this.logs.add(path);
    this.files.add(file);
  }
}

/** From listings, scans or any mix of them. */
export function knownAmong(...lists: readonly { path: string; type?: string }[][]): Known {
  let folders: Set<string> | undefined;
  const known = new Known((path) => {
    folders ??= new Set(lists.flatMap((items) => items.filter(({ type }) => type === 'dir').map((item) => item.path)));
    return folders.has(path);
  });
  for (const items of lists) for (const { path } of items) known.addPath(path);
  return known;
}

/** Undefined for a path that stands alone, as does a database that has no log. */
export const unitOf = (path: string, known: Known): Unit | undefined =>
  known.folderAround(path) ?? known.fileAround(path);

/** The logs that a database file may have. */
export const logsOf = (file: string): string[] => LOGS.map((ending) => file + ending);

/** Its logs and its index: all that must not be left beside another version of it. */
export const sidecarsOf = (file: string): string[] => [...logsOf(file), file + INDEX];

/** The file that `path` would be a log of, going by its name alone. */
export function fileOfLog(path: string): string | undefined {
  const ending = LOGS.find((own) => path.endsWith(own));
  const file = ending && path.slice(0, -ending.length);
  return file && !file.endsWith('/') ? file : undefined;
}

export const isDatabaseHeader = (bytes: Buffer): boolean =>
  HEADERS.some(([at, magic]) => bytes[at] === magic[0] && magic.equals(bytes.subarray(at, at + magic.length)));

type Role = Exclude<keyof Make, 'signs'>;

/** Whether `path`, a member of `unit`, has this role in it. `Make` says what each one means. */
export function hasRole(role: Role, path: string, { name, make }: Unit): boolean {
  const inside = path.slice(name.length);
  const byDefault = role === 'vital' || role === 'work' || role === 'bound';
  if (make !== 'file') return (FOLDERS[make] as Make)[role]?.test(inside) ?? byDefault;
  if (role === 'log' || role === 'transient') return LOGS.includes(inside);
  return role === 'leftover' ? inside === INDEX : byDefault;
}

/** Merely looking makes SQLite open an empty log, and a status, a fetch or a gc changes many of git's files. */
export const showsWork = (unit: Unit, { path, size }: Member): boolean => size > 0 && hasRole('work', path, unit);

export const holdsWork = (unit: Unit, member: Member): boolean =>
  showsWork(unit, member) || hasRole('packed', member.path, unit);

/** Whether the members of an earlier one would do harm in a unit that was made again. A file unit's logs are transient. */
export const isBoundWhole = ({ make }: Unit): boolean => make !== 'file' && !('bound' in FOLDERS[make]);

/** Whether `path` is the member without which the unit is none. */
export const isKeyOf = ({ name, make }: Unit, path: string): boolean =>
  make === 'file' ? path === name : (FOLDERS[make].signs[0] as RegExp).test(path.slice(name.length + 1));

export function isLeftover(path: string, known: Known): boolean {
  const unit = unitOf(path, known);
  return unit !== undefined && hasRole('leftover', path, unit);
}

/**
 * Whether a SQLite database has another size than its header states. It is then being copied, or is in a transaction
 * that keeps no log, which not even its program could recover from.
 */
export function isUnfinished(header: Buffer, size: number): boolean {
  if (header.length < 100 || header.toString('latin1', 0, 6) !== 'SQLite') return false;
  // The count of pages holds only if the last commit wrote it.
  if (header.readUInt32BE(24) !== header.readUInt32BE(92)) return false;
  const stated = header.readUInt32BE(28) * (header.readUInt16BE(16) === 1 ? 65536 : header.readUInt16BE(16));
  return stated > 0 && stated !== size;
}
