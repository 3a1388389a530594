import fs from 'node:fs';
import path from 'node:path';
import { whoHolds } from '../../base/claim.ts';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { SECOND } from '../../base/units.ts';
import { SCRATCHPAD, sameSlug, tempRootOf } from '../../claude/paths.ts';
import { liveSessions, pidFile, readLiveSession } from '../../claude/pid-files.ts';
import { asOnDisk, findAllLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { liveFolderFor } from '../../session/context.ts';
import { watchedSessions } from '../../session/running.ts';
import { storeOf } from '../../store/session-store.ts';
import { HISTORY_LINE } from '../hooks/skill.ts';
import type { Call, Visit } from '../journal.ts';
import type { Hosting } from './hosting.ts';

/** A session whose folders this run keeps. */
export interface KeptSession {
  id: string;
  /** Where claude had it open. Neither is known of one that it never came to, such as a fork's parent. */
  folders: string[];
  cwd?: string;
  isCurrent: boolean;
  /** Whether the agent of the current session may write there. */
  isOpen: boolean;
  /** Its folder appeared during the run, and nothing says whose it is. */
  isStray: boolean;
}

/** Learns which sessions a claude uses: from its hooks, else from its pid file, else from the folders that appear. */
export class SessionFinder {
  private readonly hosting: Hosting;
  private pidFileSeen: { mtime?: number; id?: string } = {};

  constructor(hosting: Hosting) {
    this.hosting = hosting;
    for (const visit of hosting.run.read().visits) this.followLauncher(visit);
  }

  async poll(): Promise<void> {
    const { run, claudePid } = this.hosting;
    const { visits } = run.read();
    const current = visits.at(-1);
    if (current?.fork === 'waiting') await this.enter(current);
    // Once a hook has spoken, hooks work, and they know the folder better.
    if (claudePid && visits.every(({ source }) => source !== 'hook')) await this.readPidFile(claudePid, visits);
  }

  async enterFor({ id, event, folder: announced, cwd: shellCwd, isFork, configDir, hasPlugin }: Call): Promise<void> {
    const { context, run, notifier } = this.hosting;
    const { visits } = run.read();
    // The hook's cwd follows the shell's `cd`, so it is the last resort.
    const cwd = shellCwd ?? context.cwd;
    const folder =
      (announced && asOnDisk(announced)) ??
      visits.findLast((visit) => visit.id === id)?.folder ??
      liveFolderFor(context, id, cwd);
    const last = visits.at(-1);
    const isKnown = last?.id === id && last.folder === folder && last.source === 'hook' && last.fork !== 'waiting';
    if (!isKnown)
      await this.enter({ id, folder, cwd, source: 'hook', configDir, fork: isFork ? 'waiting' : undefined });
    // The plugin carries a skill that says as much.
    const isUntold = event === 'SessionStart' && !hasPlugin && !context.savesNothing;
    if (isUntold && fs.existsSync(path.join(folder, SCRATCHPAD)))
      notifier.tell({ level: 'news', id, forAgent: HISTORY_LINE });
  }

  /** The current session first. `usesOf` gives the other ids under which a session's task output lies. */
  sessions(usesOf: (id: string) => string[]): KeptSession[] {
    const { context, run, ending } = this.hosting;
    const { visits } = run.read();
    const current = visits.at(-1);
    const named = [...visits.map(({ id }) => id).reverse(), ...visits.flatMap(({ ancestors = [] }) => ancestors)];
    const isBlind = visits.every(({ source }) => source === 'arguments');
    const strays = ending || isBlind ? this.strays().filter((id) => !named.includes(id)) : [];
    // After `/clear`, task output stays under the first id. Under `-p -c`, its id is random and has no conversation.
    const tasksOf = (id: string): string[] =>
      usesOf(id).filter((used) => named.includes(used) || !findTranscript(context.configDir, used));
    const inUse = [...(current ? [current.id, ...(current.ancestors ?? [])] : []), ...strays];
    const open = new Set([...inUse, ...inUse.flatMap(tasksOf)]);
    return [...new Set([...named, ...open])].map((id) => {
      const own = visits.filter((visit) => visit.id === id);
      const folders = [...new Set(own.map(({ folder }) => folder))];
      const isStray = !named.includes(id);
      return { id, folders, cwd: own[0]?.cwd, isCurrent: id === current?.id, isOpen: open.has(id), isStray };
    });
  }

  /** A launcher may give claude its own temp folder or profile, and then only the hooks know where things are. */
  private followLauncher({ folder, configDir }: Visit): void {
    const { context } = this.hosting;
    if (configDir) context.configDir = configDir;
    if (!context.roots.includes(tempRootOf(folder))) context.roots = [...context.roots, tempRootOf(folder)];
  }

  private async readPidFile(pid: number, visits: Visit[]): Promise<void> {
    const { context, args, briefing } = this.hosting;
    const mtime = bestEffort(() => lstatIfPresent(pidFile(context.configDir, pid))?.mtimeMs);
    if (mtime === this.pidFileSeen.mtime) return;
    // One from before the launch is an earlier process's.
    const live = readLiveSession(context.configDir, pid, briefing && briefing.startedAt - 2 * SECOND);
    if (!live) return;
    this.pidFileSeen.mtime = mtime;
    if (live === 'stale') return log(`ignored a stale ${path.basename(pidFile(context.configDir, pid))}`);
    if (live.id === this.pidFileSeen.id) return;
    this.pidFileSeen.id = live.id;

    const { parentInTranscript } = await import('../../claude/lineage.ts');
    const { id, cwd = context.cwd } = live;
    const folder = liveFolderFor(context, id, cwd);
    const isNew = (!fs.existsSync(folder) || this.hasAppeared(folder)) && !storeOf(context, id).exists();
    const awaitsFork = args.fork && visits.every(({ fork }) => fork !== 'copied');
    const isFork = isNew && (awaitsFork || parentInTranscript(context.configDir, id, false) !== undefined);
    await this.enter({ id, cwd, folder, source: 'pid file', pid, fork: isFork ? 'waiting' : undefined });
  }

  private async enter(visit: Visit): Promise<void> {
    this.followLauncher(visit);
    await (await import('./enter-session.ts')).enterSession(this.hosting, visit);
  }

  private strays(): string[] {
    const { roots, slug } = this.hosting.context;
    const appeared = [...findAllLiveFolders(roots, (other) => sameSlug(other, slug))]
      .filter(([, folders]) => folders.every((folder) => this.hasAppeared(folder)))
      .map(([id]) => id);
    const others = appeared.length > 0 ? othersSessions(this.hosting) : undefined;
    return appeared.filter((id) => !others?.has(id));
  }

  private hasAppeared(folder: string): boolean {
    const stats = bestEffort(() => lstatIfPresent(folder));
    return stats !== undefined && (stats.birthtimeMs || stats.ctimeMs) >= this.hosting.startedAt;
  }
}

/** The sessions that another running claude accounts for. */
export function othersSessions({ context, run, claudePid }: Hosting): Set<string> {
  const ours = [claudePid, whoHolds(run.claudeFile)];
  const others = watchedSessions(context, process.pid);
  for (const { id, pid } of liveSessions(context.configDir)) if (!ours.includes(pid)) others.add(id);
  return others;
}
