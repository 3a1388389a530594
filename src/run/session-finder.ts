import path from 'node:path';
import { holderOf } from '../base/claim.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { log } from '../base/log.ts';
import { SECOND } from '../base/units.ts';
import type { Args } from '../claude/args.ts';
import { sameSlug, tempRootOf } from '../claude/paths.ts';
import { liveSessions, pidFile, readLiveSession } from '../claude/pid-files.ts';
import { findAllLiveFolders } from '../claude/temp-folders.ts';
import { type Context, liveFolderFor } from '../session/context.ts';
import { markWatched, watchedSessions } from '../session/running.ts';
import { storeOf } from '../store/session-store.ts';
import type { KeptSession } from './checkpoints/loop.ts';
import type { Run, Visit } from './journal.ts';

/** Learns which sessions a claude uses: from its hooks, else from its pid file, else from the folders that appear. */
export class SessionFinder {
  /** Set once claude has started. */
  claudePid: number | undefined;
  private readonly context: Context;
  private readonly run: Run;
  private readonly args: Args;
  private readonly startedAt: number;
  private readonly foldersBefore: Set<string>;
  private readonly held = new Set<string>();
  private pidFileSeen: { mtime?: number; id?: string } = {};

  /** A pid file from before `startedAt` is an earlier process's. */
  constructor(context: Context, run: Run, args: Args, startedAt: number) {
    this.context = context;
    this.run = run;
    this.args = args;
    this.startedAt = startedAt;
    this.foldersBefore = new Set(this.projectSessions());
  }

  async poll(): Promise<void> {
    const { visits } = this.run.read();
    this.followLauncher(visits);
    this.holdAncestors(visits);
    const current = visits.at(-1);
    if (current?.fork === 'waiting') await this.enter(current);
    // Once a hook has spoken, hooks work, and they know the folder better.
    if (this.claudePid && visits.every(({ source }) => source !== 'hook'))
      await this.readPidFile(this.claudePid, visits);
  }

  /** What the loop must save, the current session first. */
  sessions(isFinal: boolean): KeptSession[] {
    const { visits } = this.run.read();
    this.followLauncher(visits);
    const isBlind = visits.every(({ source }) => source === 'arguments');
    const ids = new Set([
      ...visits.map(({ id }) => id).reverse(),
      ...visits.flatMap(({ ancestors = [] }) => ancestors),
      ...(isFinal || isBlind ? this.strays() : []),
    ]);
    return [...ids].map((id) => {
      const own = visits.filter((visit) => visit.id === id);
      return { id, folders: [...new Set(own.map(({ folder }) => folder))], cwd: own[0]?.cwd, isOwn: own.length > 0 };
    });
  }

  /** A launcher may give claude its own temp folder or profile, and then only the hooks know where things are. */
  private followLauncher(visits: Visit[]): void {
    for (const { folder, configDir } of visits) {
      if (configDir) this.context.configDir = configDir;
      if (!this.context.roots.includes(tempRootOf(folder)))
        this.context.roots = [...this.context.roots, tempRootOf(folder)];
    }
  }

  /** Keeps `cr save --free` from taking a folder that a fork may be writing to. */
  private holdAncestors(visits: Visit[]): void {
    for (const id of visits.flatMap(({ ancestors = [] }) => ancestors)) {
      if (!this.held.has(id)) markWatched(this.context, id);
      this.held.add(id);
    }
  }

  private async readPidFile(pid: number, visits: Visit[]): Promise<void> {
    const { context, args } = this;
    const mtime = bestEffort(() => lstatIfPresent(pidFile(context.configDir, pid))?.mtimeMs);
    if (mtime === this.pidFileSeen.mtime) return;
    const live = readLiveSession(context.configDir, pid, this.startedAt - 2 * SECOND);
    if (!live) return;
    this.pidFileSeen.mtime = mtime;
    if (live === 'stale') return log(`ignored a stale ${path.basename(pidFile(context.configDir, pid))}`);
    if (live.id === this.pidFileSeen.id) return;
    this.pidFileSeen.id = live.id;

    const { parentInTranscript } = await import('../claude/lineage.ts');
    const { id, cwd = context.cwd } = live;
    const isNew = !this.foldersBefore.has(id) && !storeOf(context, id).exists();
    const awaitsFork = args.fork && visits.every(({ fork }) => fork !== 'copied');
    const isFork = isNew && (awaitsFork || parentInTranscript(context.configDir, id, false) !== undefined);
    const folder = liveFolderFor(context, id, cwd);
    await this.enter({ id, cwd, folder, source: 'pid file', pid, fork: isFork ? 'waiting' : undefined });
  }

  private async enter(visit: Visit): Promise<void> {
    await (await import('./enter-session.ts')).enterSession(this.context, this.run, visit, this.args);
  }

  /** This project's sessions that appeared during the run and that no other running claude accounts for. */
  private strays(): string[] {
    const appeared = this.projectSessions().filter((id) => !this.foldersBefore.has(id));
    if (appeared.length === 0) return [];
    const ours = [this.claudePid, holderOf(this.run.claudeFile)];
    const others = watchedSessions(this.context, process.pid);
    for (const { id, pid } of liveSessions(this.context.configDir)) if (!ours.includes(pid)) others.add(id);
    return appeared.filter((id) => !others.has(id));
  }

  private projectSessions(): string[] {
    const { roots, slug } = this.context;
    return [...findAllLiveFolders(roots, (other) => sameSlug(other, slug)).keys()];
  }
}
