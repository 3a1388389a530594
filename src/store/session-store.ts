import fs from 'node:fs';
import path from 'node:path';
import { makeFolder, syncFolder } from '../base/durable.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_FILE, removeFile, removeTree, rename, uniqueSuffix } from '../base/files.ts';
import { sum } from '../base/lists.ts';
import { signedSuffix } from '../base/process-name.ts';
import { assertSameRoot } from './root.ts';

/** `pack` files hold the chunks of files, and `list` files those of listings, so that one fault cannot take both. */
export type PackKind = 'pack' | 'list';
type FileKind = PackKind | 'snapshot' | 'last' | 'tmp';

export interface StoredFile {
  file: string;
  kind: FileKind;
  /** The snapshot that the file is, or was written for. */
  number: number;
}

const FILE_NAME = /^(\d{6,12})(?:\.(snapshot|last)|-[\w-]+\.(pack|list|tmp))$/;
const TRASH = '.forgotten-';

/** The folder that holds all that is saved of one session. */
export class SessionStore {
  readonly id: string;
  /** The whole store's folder, and this session's. */
  readonly root: string;
  readonly dir: string;
  /** Where the session stands against a remote. The store does not read it. */
  readonly syncFile: string;
  private readonly damageFile: string;

  constructor(store: string, id: string) {
    this.id = id;
    this.root = store;
    this.dir = path.join(store, 'sessions', id);
    this.syncFile = `${this.dir}${path.sep}sync.json`;
    this.damageFile = `${this.dir}${path.sep}damaged`;
  }

  exists(): boolean {
    return fs.existsSync(this.dir);
  }

  create(): void {
    assertSameRoot(this.root);
    makeFolder(this.dir);
  }

  files(kind?: FileKind): StoredFile[] {
    return namesIn(this.dir).flatMap((name) => {
      const [, digits, plain, unique] = FILE_NAME.exec(name) ?? [];
      const found = (plain ?? unique) as FileKind | undefined;
      if (!found || (kind && found !== kind)) return [];
      return { file: `${this.dir}${path.sep}${name}`, kind: found, number: Number(digits) };
    });
  }

  /** The snapshots that exist, newest first, and the highest number that was ever given out. */
  numbers(): { snapshots: number[]; highest: number } {
    const files = this.files().sort((a, b) => b.number - a.number);
    return {
      snapshots: files.filter((file) => file.kind === 'snapshot').map((file) => file.number),
      highest: files.find((file) => file.kind === 'snapshot' || file.kind === 'last')?.number ?? 0,
    };
  }

  fileFor(number: number, kind: FileKind): string {
    const unique = kind === 'tmp' ? signedSuffix() : uniqueSuffix();
    const suffix = kind === 'snapshot' || kind === 'last' ? '' : `-${unique}`;
    return `${this.dir}${path.sep}${String(number).padStart(6, '0')}${suffix}.${kind}`;
  }

  /** Asks the next save to check what is stored and to store again what is damaged. */
  flagDamage(): void {
    bestEffort(() => fs.writeFileSync(this.damageFile, '', PRIVATE_FILE));
  }

  /** The chunks known to be damaged, which no save may reuse. */
  damage(): Set<string> | 'unchecked' | undefined {
    if (!fs.existsSync(this.damageFile)) return undefined;
    const ids = bestEffort(() => fs.readFileSync(this.damageFile, 'latin1').split('\n')) ?? [''];
    return ids.every((id) => id.length === 64) ? new Set(ids) : 'unchecked';
  }

  recordDamage(ids: Set<string>): void {
    if (ids.size === 0) removeFile(this.damageFile);
    else bestEffort(() => fs.writeFileSync(this.damageFile, [...ids].join('\n'), PRIVATE_FILE));
  }

  storedBytes(): number {
    return sum(this.files(), ({ file }) => lstatIfPresent(file)?.size ?? 0);
  }

  /** The rename makes the session vanish at once, so that a crash cannot leave half of one. */
  remove(): void {
    const sessions = path.dirname(this.dir);
    if (fs.existsSync(this.syncFile)) {
      // The next push learns from this that the remote copy must go too.
      const forgotten = forgottenDir(this.root);
      makeFolder(forgotten);
      rename(this.syncFile, path.join(forgotten, `${this.id}.${uniqueSuffix()}`));
      syncFolder(forgotten);
    }
    rename(this.dir, path.join(sessions, `${TRASH}${uniqueSuffix()}`));
    syncFolder(sessions);
    emptyTrash(this.root);
  }
}

/** Also finishes removals that were cut off. */
export function emptyTrash(root: string): void {
  const sessions = path.join(root, 'sessions');
  const names = namesIn(sessions).filter((name) => name.startsWith(TRASH));
  for (const name of names) removeTree(path.join(sessions, name));
  if (names.length > 0) syncFolder(sessions);
}

export const allSessionStores = (store: string): SessionStore[] =>
  namesIn(path.join(store, 'sessions'))
    .filter((name) => !name.startsWith('.'))
    .map((id) => new SessionStore(store, id));

export const forgottenDir = (root: string): string => path.join(root, 'forgotten');

export const storeOf = ({ store }: { store: string }, id: string): SessionStore => new SessionStore(store, id);
