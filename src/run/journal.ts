import fs from 'node:fs';
import path from 'node:path';
import { release, whoHolds } from '../base/claim.ts';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import {
  lstatIfPresent,
  PRIVATE_DIR,
  PRIVATE_FILE,
  readAt,
  readableNamesIn,
  removeTree,
  withFile,
} from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import { HOUR } from '../base/units.ts';
import type { SessionEvent } from '../claude/hook-input.ts';

/** The wrapper tells its hooks of its run's folder through this variable. */
export const RUN_VARIABLE = 'CR_RUN';

/** The process came to a session. */
export interface Visit {
  id: string;
  folder: string;
  cwd: string;
  source: 'arguments' | 'hook' | 'pid file';
  /** Whose pid file it was. */
  pid?: number;
  /** As a hook saw it. A launcher may have given claude another than the wrapper's. */
  configDir?: string;
  /** `waiting` while a fork's parent is not yet known. */
  fork?: 'waiting' | 'copied';
  /** The sessions that it was forked from. Its history names their folders, so the agent may write there. */
  ancestors?: string[];
}

/** A hook asks the host to get a session's folder ready. */
export interface Call extends SessionEvent {
  hook: string;
  configDir: string;
  hasPlugin: boolean;
}

export interface Notice {
  /** News is for a person who is watching. A warning also goes to a script's stderr. */
  level: 'news' | 'warning';
  forUser?: string;
  forAgent?: string;
  /** Set if it means something only within this session. */
  id?: string;
}

interface Events {
  visit: Visit;
  call: Call;
  answer: { hook: string };
  notice: Notice;
  /** This hook shows the notices so far. Of two that race, the one whose row comes first has them all. */
  take: { hook: string; id: string };
  stall: { isOver: boolean };
}

type Row = { [Kind in keyof Events]: Events[Kind] & { kind: Kind } }[keyof Events];

/** What the journal says so far. Lists are in order of time. */
class RunView {
  readonly visits: Visit[] = [];
  /** By hook. */
  readonly unanswered = new Map<string, Call>();
  readonly taken = new Map<string, Notice[]>();
  untold: Notice[] = [];
  isStalled = false;

  apply(row: Row): void {
    if (row.kind === 'visit') this.visits.push(row);
    else if (row.kind === 'call') this.unanswered.set(row.hook, row);
    else if (row.kind === 'answer') this.unanswered.delete(row.hook);
    else if (row.kind === 'notice') this.untold.push(row);
    else if (row.kind === 'stall') this.isStalled = !row.isOver;
    else if (row.kind === 'take') {
      const isTaken = ({ id = row.id }: Notice): boolean => id === row.id;
      this.taken.set(row.hook, this.untold.filter(isTaken));
      this.untold = this.untold.filter((notice) => !isTaken(notice));
    }
  }
}

/**
 * A small folder through which the hooks and the host of one claude talk, by appending to a journal.
 * Any write may fail, as on a full disk, and each process then goes on with what it knows by itself.
 */
export class Run {
  readonly dir: string;
  /** Marks the snapshots of this run. */
  readonly name: string;
  readonly journal: string;
  /** Claims by the run's three processes. The claude is the one whose hooks report here. */
  readonly wrapperFile: string;
  readonly hostFile: string;
  readonly claudeFile: string;
  private readonly view = new RunView();
  private bytesRead = 0;

  constructor(dir: string) {
    this.dir = dir;
    this.name = path.basename(dir);
    this.journal = path.join(dir, 'journal');
    this.wrapperFile = path.join(dir, 'wrapped-by');
    this.hostFile = path.join(dir, 'hosted-by');
    this.claudeFile = path.join(dir, 'claude');
  }

  create(): this {
    bestEffort(() => {
      fs.mkdirSync(this.dir, PRIVATE_DIR);
      fs.appendFileSync(this.journal, '', PRIVATE_FILE);
    });
    return this;
  }

  /** A wrapper starts a host whenever there is none. */
  get isHosted(): boolean {
    return whoHolds(this.wrapperFile) !== 'nobody' || whoHolds(this.hostFile) !== 'nobody';
  }

  /** Returns whether other processes can see the row. */
  add<Kind extends keyof Events>(kind: Kind, event: Events[Kind]): boolean {
    const row = { ...event, kind } as Row;
    try {
      // The line break comes first, so that a row that a full disk cut short does not spoil the next.
      fs.appendFileSync(this.journal, `\n${JSON.stringify(row)}`, PRIVATE_FILE);
      return true;
    } catch {
      this.read().apply(row);
      return false;
    }
  }

  read(): RunView {
    const unread = (bestEffort(() => lstatIfPresent(this.journal))?.size ?? 0) - this.bytesRead;
    if (unread <= 0) return this.view;
    const readRest = (fd: number): Buffer => readAt(fd, Buffer.allocUnsafe(unread), this.bytesRead);
    const bytes = bestEffort(() => withFile(this.journal, 'r', readRest)) ?? Buffer.alloc(0);
    const rows = bytes
      .toString()
      .split('\n')
      .map((line) => line && (tryParseObject(line) as Row | undefined));
    for (const row of rows) if (row) this.view.apply(row);
    // A last row that does not parse may be half written.
    this.bytesRead += rows.at(-1) ? bytes.length : Math.max(0, bytes.lastIndexOf('\n'));
    return this.view;
  }

  /** The host's sign of progress, for the hooks. It takes no room on the disk. */
  pulse(): void {
    const now = new Date(clock.now());
    bestEffort(() => fs.utimesSync(this.dir, now, now));
  }

  get lastPulse(): number | undefined {
    return bestEffort(() => lstatIfPresent(this.dir))?.mtimeMs;
  }

  remove(): void {
    // On Windows their holders keep them open.
    for (const file of [this.wrapperFile, this.hostFile]) release(file);
    bestEffort(() => removeTree(this.dir));
  }
}

/** Removes what runs that ended in a crash some time ago have left. */
export function clearEndedRuns(runsDir: string): void {
  for (const name of readableNamesIn(runsDir)) {
    const run = new Run(path.join(runsDir, name));
    const isOld = clock.now() - (run.lastPulse ?? clock.now()) > HOUR;
    if (isOld && !run.isHosted && whoHolds(run.claudeFile) === 'nobody') run.remove();
  }
}
