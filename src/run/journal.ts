import fs from 'node:fs';
import path from 'node:path';
import { holderOf, release } from '../base/claim.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, PRIVATE_DIR, PRIVATE_FILE, readableNamesIn, removeTree } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import { log } from '../base/log.ts';
import { HOUR } from '../base/units.ts';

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

export interface Note {
  id: string;
  /** Either may be empty. */
  forAgent: string;
  forUser: string;
}

interface Events {
  visit: Visit;
  note: Note;
  /** The notes on this session so far have been delivered. */
  told: { id: string };
  heal: { id: string; wipedAt?: number; gaveUp?: true };
  /** For the wrapper to print once the terminal is its own again. */
  warning: { text: string };
}

type Rows = { [Kind in keyof Events]: Events[Kind] & { kind: Kind; time: number } };
type Row = Rows[keyof Rows];

/** What the journal says at one moment. Lists are in order of time. */
export interface RunView {
  visits: Rows['visit'][];
  heals: Rows['heal'][];
  warnings: string[];
  /** Notes that neither the agent nor the user has had yet. */
  untold: Note[];
}

/**
 * A small folder through which the hooks and the checkpoint loop of one claude talk, by appending to a journal.
 * Any write may fail, as on a full disk, and each process then goes on with what it knows by itself.
 */
export class Run {
  readonly dir: string;
  /** Marks the snapshots of this run. */
  readonly name: string;
  /** Claimed by the process that runs the loop, and by the claude whose hooks report here. */
  readonly hostFile: string;
  readonly claudeFile: string;
  private readonly journal: string;
  private readonly unwritten: Row[] = [];

  constructor(dir: string) {
    this.dir = dir;
    this.name = path.basename(dir);
    this.hostFile = path.join(dir, 'host');
    this.claudeFile = path.join(dir, 'claude');
    this.journal = path.join(dir, 'journal');
  }

  create(): this {
    bestEffort(() => fs.mkdirSync(this.dir, PRIVATE_DIR));
    return this;
  }

  add<Kind extends keyof Events>(kind: Kind, event: Events[Kind]): void {
    const row = { ...event, kind, time: Date.now() } as Row;
    try {
      // The line break comes first, so that a row that a full disk cut short does not spoil the next.
      fs.appendFileSync(this.journal, `\n${JSON.stringify(row)}`, PRIVATE_FILE);
    } catch {
      this.unwritten.push(row);
    }
  }

  warn(text: string): void {
    log(text);
    this.add('warning', { text });
  }

  read(): RunView {
    const view: RunView = { visits: [], heals: [], warnings: [], untold: [] };
    const lines = bestEffort(() => fs.readFileSync(this.journal, 'utf8').split('\n')) ?? [];
    const written = lines.flatMap((line) => (line && (tryParseObject(line) as Row | undefined)) || []);
    for (const row of [...written, ...this.unwritten]) {
      if (row.kind === 'visit') view.visits.push(row);
      else if (row.kind === 'heal') view.heals.push(row);
      else if (row.kind === 'warning') view.warnings.push(row.text);
      else if (row.kind === 'note') view.untold.push(row);
      else if (row.kind === 'told') view.untold = view.untold.filter(({ id }) => id !== row.id);
    }
    return view;
  }

  /** The session that claude has open, whose agent is the one to get a note. */
  currentId(fallback: string): string {
    return this.read().visits.at(-1)?.id ?? fallback;
  }

  remove(): void {
    // On Windows its host holds it open.
    release(this.hostFile);
    bestEffort(() => removeTree(this.dir));
  }
}

/** Removes what runs that ended in a crash some time ago have left. */
export function clearEndedRuns(runsDir: string): void {
  for (const name of readableNamesIn(runsDir)) {
    const run = new Run(path.join(runsDir, name));
    const isOld = Date.now() - (bestEffort(() => lstatIfPresent(run.dir)?.mtimeMs) ?? Date.now()) > HOUR;
    if (isOld && holderOf(run.hostFile) === undefined && holderOf(run.claudeFile) === undefined) run.remove();
  }
}
