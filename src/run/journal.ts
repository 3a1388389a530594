import fs from 'node:fs';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { bestEffort } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { lstatIfPresent, namesIn, PRIVATE_DIR, PRIVATE_FILE } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import { log } from '../base/log.ts';
import { HOUR } from '../base/units.ts';
import { inboxName } from '../claude/hooks.ts';

/** The process came to a session. */
export interface Visit {
  id: string;
  home: string;
  cwd: string;
  source: 'arguments' | 'hook' | 'pid file';
  /** Whose pid file it was. */
  pid?: number;
  /** `waiting` while a fork's parent is not yet known. */
  fork?: 'waiting' | 'copied';
}

export interface Note {
  id: string;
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

type Row<Kind extends keyof Events = keyof Events> = Events[Kind] & { kind: Kind; time: number };

/** What the journal says at one moment. Lists are in order of time. */
export interface RunView {
  visits: Row<'visit'>[];
  heals: Row<'heal'>[];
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
  private queue: Promise<unknown> = Promise.resolve();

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
    const row = { ...event, kind, time: Date.now() };
    try {
      fs.appendFileSync(this.journal, `\n${JSON.stringify(row)}`, PRIVATE_FILE);
    } catch {
      this.unwritten.push(row);
    }
    if (kind === 'note') this.setCalm(undefined);
  }

  read(): RunView {
    const view: RunView = { visits: [], heals: [], warnings: [], untold: [] };
    for (const row of this.rows() as { [Kind in keyof Events]: Row<Kind> }[keyof Events][]) {
      if (row.kind === 'visit') view.visits.push(row);
      else if (row.kind === 'heal') view.heals.push(row);
      else if (row.kind === 'warning') view.warnings.push(row.text);
      else if (row.kind === 'note') view.untold.push(row);
      else if (row.kind === 'told') view.untold = view.untold.filter(({ id }) => id !== row.id);
    }
    return view;
  }

  all<Kind extends keyof Events>(kind: Kind): Row<Kind>[] {
    return this.rows().filter((row) => row.kind === kind) as unknown as Row<Kind>[];
  }

  /** Where the SessionStart hook of this claude may leave a new session's input. */
  inboxOf(claudePid: number): string {
    return path.join(this.dir, inboxName(claudePid));
  }

  hasMailFromOtherThan(claudePid: number): boolean {
    const inboxes = (bestEffort(() => namesIn(this.dir)) ?? []).filter(
      (name) => name.startsWith(inboxName('')) && name !== inboxName(claudePid),
    );
    return inboxes.some((name) => lstatIfPresent(path.join(this.dir, name))?.size);
  }

  warn(text: string): void {
    log(text);
    this.add('warning', { text });
  }

  untoldNotes(id: string | undefined): Note[] {
    const rows = this.rows().filter((row) => 'id' in row && row.id === id);
    return rows
      .slice(rows.findLastIndex((row) => row.kind === 'told') + 1)
      .filter((row) => row.kind === 'note') as Row<'note'>[];
  }

  /** The prompt hook has nothing to do for as long as `witness` exists and the host runs. Undefined makes it run. */
  setCalm(witness: string | undefined): void {
    if (!fs.existsSync(this.claudeFile)) return;
    bestEffort(() => {
      const claudePid = Number.parseInt(fs.readFileSync(this.claudeFile, 'latin1'), 10);
      for (const [ending, target] of Object.entries({ host: witness && this.hostFile, calm: witness })) {
        const link = path.join(path.dirname(this.dir), `${claudePid}.${ending}`);
        if (bestEffort(() => fs.readlinkSync(link)) === target) continue;
        release(link);
        if (target) fs.symlinkSync(target, link);
      }
    });
  }

  /** Keeps a hook and the loop from restoring the same files twice, and so from telling the agent twice. */
  exclusively<T>(action: () => Promise<T>): Promise<T> {
    const file = path.join(this.dir, 'busy');
    const turn = this.queue.then(async () => {
      while (!claim(file)) await sleep(10);
      try {
        return await action();
      } finally {
        release(file);
      }
    });
    this.queue = turn.catch(() => {});
    return turn;
  }

  remove(): void {
    this.setCalm(undefined);
    for (const name of bestEffort(() => namesIn(this.dir)) ?? []) release(path.join(this.dir, name));
    bestEffort(() => fs.rmdirSync(this.dir));
  }

  private rows(): Row[] {
    const text = fs.existsSync(this.journal) ? bestEffort(() => fs.readFileSync(this.journal, 'utf8')) : '';
    const written = (text ?? '')
      .split('\n')
      .flatMap((line) => (line && (tryParseObject(line) as Row | undefined)) || []);
    return [...written, ...this.unwritten];
  }
}

/** The runs whose loop is alive. Those that ended in a crash some time ago are cleared away. */
export function activeRuns(runsDir: string): Run[] {
  const names = (bestEffort(() => namesIn(runsDir)) ?? []).filter((name) => !name.includes('.'));
  return names
    .map((name) => new Run(path.join(runsDir, name)))
    .filter((run) => {
      if (holderOf(run.hostFile) !== undefined) return true;
      const isOld = Date.now() - (lstatIfPresent(run.dir)?.mtimeMs ?? Date.now()) > HOUR;
      if (isOld && holderOf(run.claudeFile) === undefined) run.remove();
      return false;
    });
}
