import fs from 'node:fs';
import path from 'node:path';
import { syncFolder } from '../../base/durable.ts';
import { CrError, ifExpected, isExpected, reasonOf, unlessAbsent } from '../../base/errors.ts';
import { sleep } from '../../base/event-loop.ts';
import { PRIVATE_DIR, withFile } from '../../base/files.ts';
import { tryParse } from '../../base/jsonc.ts';
import { isNumber, isText, listOf, shaped } from '../../base/shape.ts';
import { SECOND } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { sha256 } from '../../store/seal.ts';
import { isFolder, joined, normalised, shown, withoutPath } from './address.ts';
import { type Backend, backendIn, DESCRIBE_BACKEND } from './backend.ts';
import {
  type Output,
  type Patience,
  RemoteError,
  type RunOptions,
  runRclone,
  ThrottledError,
  UndecryptableError,
} from './run.ts';

type OnBytes = RunOptions['onBytes'];

const COPY_LISTED = ['copy', '--files-from-raw=-', '--no-traverse'];
/** A stray name such as `.DS_Store` fails earlier, for not being in crypt's alphabet or of its length. */
const OTHER_PASSWORD = /undecryptable.*PKCS#7/i;
const THROTTLED_TRIES = 3;
const isListing = listOf(shaped({ Path: isText, Size: isNumber }));

/** Writing beneath the mount point of an absent drive would fill the wrong disk, and call that a copy. */
const notThere = (folder: string): RemoteError =>
  new RemoteError(`the remote folder ${folder} is not there`, ['Mount it, or make it.']);

/** A NAS or a sync client may add folders of its own. */
const filesIn = (folder: string): string[] =>
  fs.readdirSync(folder, { withFileTypes: true }).flatMap((item) => (item.isFile() ? item.name : []));

export function remoteOf({ config }: Context, signal?: AbortSignal, patience?: Patience): Remote {
  if (!config.remote) throw new CrError('no remote is set', ['Run `cr setup remote REMOTE`, or set CR_REMOTE.']);
  return new Remote(config.remote, signal, patience);
}

/** The few things that cr asks of rclone. Paths are relative to the remote, and always use '/'. */
export class Remote {
  /** Safe to print. */
  readonly name: string;
  /** Safe to store. */
  readonly key: string;
  readonly folder: string | undefined;
  readonly signal: AbortSignal | undefined;
  readonly address: string;
  private readonly patience: Patience | undefined;
  private readonly backends = new Map<string, Backend>();
  private opened: Promise<{ isEncrypted: boolean }> | undefined;

  constructor(address: string, signal?: AbortSignal, patience?: Patience) {
    this.address = normalised(address);
    this.name = shown(this.address);
    this.key = sha256(this.address).slice(0, 16);
    this.folder = isFolder(this.address) ? this.address : undefined;
    this.signal = signal;
    this.patience = patience;
  }

  shownPath(inside: string): string {
    return joined(this.name, inside);
  }

  /** The size of every file beneath `dir`. */
  async files(dir: string): Promise<Map<string, number>> {
    const { items } = await this.list(this.at(dir), '--recursive', '--files-only', '--fast-list');
    if (items.size === 0) await this.open();
    return items;
  }

  async folders(dir: string): Promise<string[]> {
    const { items, isAbsent } = await this.list(this.at(dir), '--dirs-only');
    if (isAbsent && this.folder && dir === '') throw notThere(this.folder);
    if (items.size === 0 && !(this.folder && dir === '')) await this.open();
    return [...items.keys()];
  }

  /**
   * A file that is missing or cannot be decrypted stops no other, so callers check what arrived. For the second kind,
   * the error is returned.
   */
  async download(dir: string, names: string[], to: string, onBytes: OnBytes = () => {}): Promise<CrError | undefined> {
    try {
      await this.onEach(names, [...COPY_LISTED, '--', this.at(dir), to], onBytes);
      return undefined;
    } catch (error) {
      if (error instanceof UndecryptableError) return error;
      throw error;
    }
  }

  /** Sends each of `names`, though a file there may look the same by its size. */
  async upload(from: string, names: string[], dir: string, onBytes: OnBytes = () => {}): Promise<void> {
    const output = await this.onEach(names, [...COPY_LISTED, '--ignore-times', '--', from, this.at(dir)], onBytes);
    if (output?.isAbsent)
      throw new RemoteError(`${this.shownPath(dir)} cannot be made`, ['Check that its path is right.']);
  }

  /** rclone makes files that everyone can read, so on this machine the folder above them is private. */
  async makePrivate(dir: string): Promise<void> {
    const folder = await this.localFolder(dir);
    if (folder) fs.mkdirSync(folder, PRIVATE_DIR);
  }

  /** Where on this machine the files of `dir` end up, if they do. */
  async localFolder(dir: string): Promise<string | undefined> {
    return (await this.topFolder()) && (await this.backendOf(this.at(dir))).folder;
  }

  async touch(file: string): Promise<void> {
    await this.run(['touch', '--retries=1', '--', this.at(file)]);
  }

  async remove(dir: string, names: string[]): Promise<void> {
    if (await this.onEach(names, ['delete', '--files-from-raw=-', '--', this.at(dir)])) await this.sync(dir, []);
  }

  /** rclone leaves what it wrote to a folder in the system's cache, and a drive may be pulled out at once. */
  async sync(dir: string, names: string[]): Promise<void> {
    const [top, folder] = [await this.topFolder(), await this.localFolder(dir)];
    if (!top || !folder) return;
    try {
      // Behind another remote the names are not ours. A folder holds few files, and one that is safe costs nothing.
      const written = this.folder || names.length === 0 ? names : filesIn(folder);
      for (const name of written) withFile(path.join(folder, name), 'r+', fs.fsyncSync);
      for (let inside = folder; inside.length > top.length; inside = path.dirname(inside))
        unlessAbsent(() => syncFolder(inside));
      syncFolder(top);
    } catch (error) {
      if (!isExpected(error)) throw error;
      throw this.didNotKeep(reasonOf(error));
    }
  }

  /** If a drive leaves between two uploads, rclone makes the path again beneath its mount point, and both succeed. */
  async assertHas(dir: string, sizes: Map<string, number>): Promise<void> {
    if (!(await this.topFolder())) return;
    const there = await this.files(dir);
    const lost = [...sizes.keys()].find((name) => there.get(name) !== sizes.get(name));
    if (lost) throw this.didNotKeep(`${lost} is missing or cut short`);
  }

  /** A folder that holds a stray file, or one whose name crypt hides, stays. */
  async removeEmptyFolders(dir: string): Promise<void> {
    await this.run(['rmdirs', '--retries=1', '--', this.at(dir)]).catch(ifExpected(undefined));
  }

  /** Throws if the remote only looks empty: its folder is not there, or a wrong crypt password hides every name. */
  open(): Promise<{ isEncrypted: boolean }> {
    this.opened ??= this.folder ? this.folders('').then(() => ({ isEncrypted: false })) : this.checkNamed();
    return this.opened;
  }

  /** After one session's `error`: throws it if the whole remote is away, when no other session is worth a try. */
  async assertStillAnswers(error: unknown): Promise<void> {
    if (error instanceof RemoteError && !(await this.folders('').catch(ifExpected(undefined)))) throw error;
  }

  private didNotKeep(reason: string): RemoteError {
    return new RemoteError(`the remote ${this.name} did not keep what was written: ${reason}`, [
      'Check that it is still mounted, and has room.',
    ]);
  }

  private async checkNamed(): Promise<{ isEncrypted: boolean }> {
    const { crypt } = await this.backendOf(this.address);
    const top = await this.topFolder();
    if (top && (await this.list(top, '--dirs-only')).isAbsent) throw notThere(top);
    if (crypt) await this.checkPassword(crypt.name, crypt.root);
    return { isEncrypted: crypt !== undefined };
  }

  private async checkPassword(name: string, root: string): Promise<void> {
    const isDirect = this.address.endsWith(`:${root}`);
    const top = isDirect ? this.address.slice(0, this.address.length - root.length) : `${name}:`;
    // crypt's strict_names would fail a listing for one stray file, and older rclones remark on a name only under -vv.
    const { items, notices } = await this.list(top, '-vv');
    const ownName = root.split('/').find(Boolean) ?? 'sessions';
    if (items.has(ownName) || !notices.some((notice) => OTHER_PASSWORD.test(notice))) return;
    throw new RemoteError(`the names on ${this.name} cannot be decrypted, so its crypt password seems to be wrong`, [
      'Use the same password and salt on every machine, and give the crypt remote a folder of its own.',
    ]);
  }

  /** The folder on this machine that the user named, here or in rclone's settings. */
  private async topFolder(): Promise<string | undefined> {
    const { folder, isWrapped } = await this.backendOf(this.address);
    const name = withoutPath(this.address);
    // As in `:local:/mnt/cr`.
    const saysWhereItLies = !isWrapped && path.isAbsolute(this.address.slice(name.length));
    return folder && (saysWhereItLies ? folder : (await this.backendOf(name)).folder);
  }

  private async backendOf(place: string): Promise<Backend> {
    if (this.folder) return { folder: path.resolve(place) };
    const backend = this.backends.get(place) ?? backendIn(await this.run([...DESCRIBE_BACKEND, '--', place]));
    this.backends.set(place, backend);
    return backend;
  }

  private async list(place: string, ...flags: string[]) {
    const args = ['lsjson', '--no-modtime', '--no-mimetype', ...flags, '--', place];
    const { stdout, notices, isAbsent } = await this.run(args);
    const rows = isAbsent ? [] : tryParse(stdout);
    if (!isListing(rows)) throw new RemoteError(`rclone's listing of ${this.name} cannot be read`, ['Upgrade rclone.']);
    const items = new Map((rows as { Path: string; Size: number }[]).map((row) => [row.Path, row.Size]));
    return { items, notices, isAbsent };
  }

  private async onEach(names: string[], args: string[], onBytes?: OnBytes): Promise<Output | undefined> {
    return names.length > 0 ? this.run(args, { input: `${names.join('\n')}\n`, onBytes }) : undefined;
  }

  /** rclone's own retries leave out its first request to a bucket, which a moment of throttling would fail. */
  private async run(args: string[], options?: RunOptions): Promise<Output> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await runRclone(this.address, args, { ...options, signal: this.signal, patience: this.patience });
      } catch (error) {
        if (!(error instanceof ThrottledError) || attempt === THROTTLED_TRIES) throw error;
        await sleep(attempt * SECOND);
      }
    }
  }

  private at(inside: string): string {
    return joined(this.address, inside);
  }
}
