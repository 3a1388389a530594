import { clock } from '../../base/clock.ts';
import { isSerious, type Omission } from '../../base/errors.ts';
import { shortId } from '../../base/text.ts';
import { localTime } from '../../base/units.ts';
import { describeLastGood } from '../../session/failures.ts';
import type { SaveResult } from '../../session/save.ts';
import type { Manifest } from '../../store/manifest.ts';
import { capped } from '../notes.ts';
import type { Notifier } from '../notifier.ts';

/** Tells the user when a session's saves begin to fail or to leave things out, and when they work again. Each only once. */
export class SaveWarnings {
  private readonly notifier: Notifier;
  private readonly id: string;
  private readonly store: string;
  /** Why the last save of each part of the session failed. A save of `all` speaks for every part. */
  private readonly failing = new Map<string, string>();
  private readonly toldReasons = new Set<string>();
  private lastGood: number | undefined;

  constructor(notifier: Notifier, id: string, store: string) {
    this.store = store;
    this.notifier = notifier;
    this.id = id;
  }

  /** The exit has words of its own. */
  failed(part: string, reason: string, manifest: Manifest | undefined, isExiting: boolean): void {
    const isNew = this.failing.size === 0;
    this.lastGood ??= manifest?.savedAt;
    this.failing.set(part, reason);
    if (isNew && !isExiting) this.notifier.warn(`saves of ${shortId(this.id)} are failing: ${this.describe(reason)}`);
  }

  /** A save that was stopped leaves out what the next one takes. */
  worked(part: string, { problems, skipped }: SaveResult, isStopped: boolean): void {
    const wasFailing = this.failing.size > 0;
    if (part === 'all') this.failing.clear();
    // A quick pass that works has outlived whatever failed a whole save.
    for (const mended of part === 'top' ? [part, 'all'] : [part]) this.failing.delete(mended);
    if (this.failing.size === 0) {
      this.lastGood = clock.now();
      if (wasFailing) this.notifier.warn(`saves of ${shortId(this.id)} work again, as of ${localTime(this.lastGood)}`);
    }
    this.notifier.warn(...capped(problems));
    if (!isStopped) this.tellOfNewReasons(skipped.filter(isSerious));
  }

  /** `result` is of the exit save, unless that failed. */
  atExit(result: SaveResult | undefined): string[] {
    const reason = this.failing.get('all');
    if (!reason) return capped((result?.skipped ?? []).map(describeSkipped));
    const next = `Fix that and run \`cr save ${shortId(this.id)}\` before a reboot`;
    return [`session ${this.id} was NOT saved: ${this.describe(reason)}. ${next}`];
  }

  /** A reason stands for all files that are left out for it, whatever its figures. The exit names them. */
  private tellOfNewReasons(skipped: Omission[]): void {
    const kindOf = ({ reason }: Omission): string => reason.replace(/[\d.]+ ?\w*/g, '');
    const untold = skipped.filter((skip) => !this.toldReasons.has(kindOf(skip)));
    for (const skip of untold) this.toldReasons.add(kindOf(skip));
    this.notifier.warn(...capped(untold.map(describeSkipped)));
  }

  private describe(reason: string): string {
    const where = reason.includes(this.store) ? '' : ` (the store is ${this.store})`;
    return `${reason}${where}; ${describeLastGood(this.lastGood)}`;
  }
}

const describeSkipped = ({ path, reason }: Omission): string =>
  path === '.' ? reason : `not saved: ${path}: ${reason}`;
