import fs from 'node:fs';
import { CrError } from '../../base/errors.ts';
import { tryParse, tryParseObject } from '../../base/jsonc.ts';
import { isNumber, isText, listOf, shaped } from '../../base/shape.ts';
import type { Context } from '../../session/context.ts';
import { sha256 } from '../../store/seal.ts';
import { isFolder, joined, normalised, shown } from './address.ts';
import { type Output, type Patience, RemoteError, type RunOptions, runRclone } from './run.ts';

type OnBytes = RunOptions['onBytes'];

const COPY_LISTED = ['copy', '--files-from-raw=-', '--no-traverse'];
const isListing = listOf(shaped({ Path: isText, Size: isNumber }));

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
    const { items, hasUndecryptable } = await this.list(this.at(dir), '--recursive', '--files-only', '--fast-list');
    if (items.size === 0 && hasUndecryptable) throw this.wrongPassword();
    if (items.size === 0) await this.open();
    return items;
  }

  async folders(dir: string): Promise<string[]> {
    const { items } = await this.list(this.at(dir), '--dirs-only');
    if (items.size === 0) await this.open();
    return [...items.keys()];
  }

  /** rclone passes over a name that is missing, so callers check what arrived. */
  async download(dir: string, names: string[], to: string, onBytes: OnBytes = () => {}): Promise<void> {
    await this.onEach(names, [...COPY_LISTED, '--', this.at(dir), to], onBytes);
  }

  async upload(from: string, names: string[], dir: string, onBytes: OnBytes = () => {}): Promise<void> {
    // A manifest that `forget` rewrote can look the same by size, and crypt has no hashes to tell it by.
    const always = names.some((name) => name.endsWith('.snapshot')) ? ['--ignore-times'] : [];
    const output = await this.onEach(names, [...COPY_LISTED, ...always, '--', from, this.at(dir)], onBytes);
    if (output?.isAbsent)
      throw new RemoteError(`${this.shownPath(dir)} cannot be made`, ['Check that its path is right.']);
  }

  async remove(dir: string, names: string[]): Promise<void> {
    await this.onEach(names, ['delete', '--files-from-raw=-', '--', this.at(dir)]);
  }

  async removeEmptyFolders(dir: string): Promise<void> {
    await this.run(['rmdirs', '--', this.at(dir)]);
  }

  /** Throws if the remote only looks empty: under a wrong crypt password, every name is a different one. */
  open(): Promise<{ isEncrypted: boolean }> {
    this.opened ??= this.folder ? Promise.resolve({ isEncrypted: false }) : this.checkPassword();
    return this.opened;
  }

  /** Writing beneath the mount point of an absent drive would fill the wrong disk, and call that a copy. */
  assertMounted(): void {
    if (this.folder && !fs.existsSync(this.folder))
      throw new RemoteError(`the remote folder ${this.name} is not there`, ['Mount it, or make it again.']);
  }

  private async checkPassword(): Promise<{ isEncrypted: boolean }> {
    const { stdout } = await this.run(['backend', 'features', '--', this.address]);
    const { String: description, Name: name, Root: root } = tryParseObject(stdout) ?? {};
    if (!String(description).startsWith('Encrypted drive')) return { isEncrypted: false };
    const isDirect = this.address.endsWith(`:${root}`);
    const top = isDirect ? this.address.slice(0, this.address.length - String(root).length) : `${name}:`;
    const { items, hasUndecryptable } = await this.list(top);
    const ownName = String(root).split('/').find(Boolean) ?? 'sessions';
    if (hasUndecryptable && !items.has(ownName)) throw this.wrongPassword();
    return { isEncrypted: true };
  }

  private wrongPassword(): RemoteError {
    return new RemoteError(`the names on ${this.name} cannot be decrypted, so its crypt password seems to be wrong`, [
      'Use the same password and salt on every machine, and give the crypt remote a folder of its own.',
    ]);
  }

  /** crypt's strict_names would fail a whole listing for one stray file, so its notices are read instead. */
  private async list(place: string, ...flags: string[]) {
    const args = ['lsjson', '--no-modtime', '--no-mimetype', ...flags, '--', place];
    const { stdout, notices, isAbsent } = await this.run(args);
    const rows = isAbsent ? [] : tryParse(stdout);
    if (!isListing(rows)) throw new RemoteError(`rclone's listing of ${this.name} cannot be read`, ['Upgrade rclone.']);
    return {
      items: new Map((rows as { Path: string; Size: number }[]).map((row) => [row.Path, row.Size])),
      hasUndecryptable: notices.some((notice) => notice.includes('undecryptable')),
    };
  }

  private async onEach(names: string[], args: string[], onBytes?: OnBytes): Promise<Output | undefined> {
    return names.length > 0 ? this.run(args, { input: `${names.join('\n')}\n`, onBytes }) : undefined;
  }

  private run(args: string[], options?: RunOptions): Promise<Output> {
    return runRclone(this.address, args, { ...options, signal: this.signal, patience: this.patience });
  }

  private at(inside: string): string {
    return joined(this.address, inside);
  }
}
