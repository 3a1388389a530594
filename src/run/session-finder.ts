import fs from 'node:fs';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { bestEffort, messageOf } from '../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_FILE } from '../base/files.ts';
import { log } from '../base/log.ts';
import { SECOND } from '../base/units.ts';
import type { Args } from '../claude/args.ts';
import { isSessionId } from '../claude/paths.ts';
import { liveSessions, pidFile, readLiveSession } from '../claude/pid-files.ts';
import { asOnDisk, type Context, liveFolderFor, runsDirOf } from '../session/context.ts';
import { SessionStore } from '../store/session-store.ts';
import { activeRuns, type Run } from './journal.ts';

/** Learns which sessions a claude uses when its hooks do not say. */
export class SessionFinder {
  private readonly context: Context;
  private readonly run: Run;
  private readonly args: Args;
  private readonly startedAt = Date.now();
  private readonly foldersBefore: Set<string>;
  private last: { stamp?: number; id?: string } = {};

  /** Made before claude starts. */
  constructor(context: Context, run: Run, args: Args) {
    this.context = context;
    this.run = run;
    this.args = args;
    this.foldersBefore = new Set(this.projectFolders());
  }

  openInbox(pid: number): void {
    bestEffort(() => fs.writeFileSync(this.run.inboxOf(pid), '', PRIVATE_FILE));
  }

  /** Does for a new session what its hook left undone. */
  async readInbox(pid: number): Promise<void> {
    const { context, run, args } = this;
    const inbox = run.inboxOf(pid);
    const text = fs.existsSync(inbox) ? fs.readFileSync(inbox, 'utf8') : '';
    if (!text.endsWith('}')) return;
    try {
      const [{ enterSession }, { parseHookInput }] = await Promise.all([
        import('./enter-session.ts'),
        import('../claude/hook-input.ts'),
      ]);
      const { id, cwd = context.cwd, home = liveFolderFor(context, id, cwd) } = parseHookInput(text, {});
      claim(run.claudeFile, pid);
      // If a later hook has spoken already, that session is the current one.
      const later = run.all('visit').findLast(({ source }) => source === 'hook');
      await enterSession(context, run, { id, cwd, home: asOnDisk(home), source: 'hook' }, args);
      if (later) run.add('visit', later);
      else if (run.untoldNotes(id).length === 0) run.setCalm('.');
    } catch (error) {
      log(`ignored a hook's input: ${messageOf(error)}`);
    } finally {
      release(inbox);
    }
  }

  async poll(pid: number): Promise<void> {
    const { context, run, args } = this;
    await this.readInbox(pid);
    const visits = run.all('visit');
    const waiting = visits.at(-1);
    if (waiting?.fork === 'waiting')
      await (await import('./enter-session.ts')).enterSession(context, run, waiting, args);
    // Once a hook has spoken, hooks work, and they know the folder better.
    if (visits.some((visit) => visit.source === 'hook')) return;

    const stamp = bestEffort(() => lstatIfPresent(pidFile(context.configDir, pid))?.mtimeMs);
    if (stamp === this.last.stamp) return;
    const live = readLiveSession(context.configDir, pid, this.startedAt - 2 * SECOND);
    if (!live) return;
    this.last.stamp = stamp;
    if (live === 'stale') return log(`ignored a stale sessions/${pid}.json`);
    if (live.id === this.last.id) return;
    this.last.id = live.id;

    const [{ enterSession }, { parentInTranscript }] = await Promise.all([
      import('./enter-session.ts'),
      import('../claude/lineage.ts'),
    ]);
    const { id, cwd = context.cwd } = live;
    const isNew = !this.foldersBefore.has(id) && !new SessionStore(context.store, id).exists();
    const isFork =
      isNew &&
      ((args.fork && visits.every(({ fork }) => fork !== 'copied')) ||
        parentInTranscript(context.configDir, id, false) !== undefined);
    await enterSession(
      context,
      run,
      { id, cwd, home: liveFolderFor(context, id, cwd), source: 'pid file', pid, fork: isFork ? 'waiting' : undefined },
      args,
    );
  }

  /** This project's session folders that appeared during the run and that no other running claude accounts for. */
  strays(): string[] {
    const appeared = this.projectFolders().filter((id) => !this.foldersBefore.has(id));
    if (appeared.length === 0) return [];
    const ours = holderOf(this.run.claudeFile);
    const others = [
      ...liveSessions(this.context.configDir).filter(({ pid }) => pid !== ours),
      ...activeRuns(runsDirOf(this.context)).flatMap((run) => run.all('visit')),
    ];
    return appeared.filter((id) => !others.some((other) => other.id === id));
  }

  private projectFolders(): string[] {
    const { roots, slug } = this.context;
    return roots
      .flatMap(
        (root) => bestEffort(() => (lstatIfPresent(path.join(root, slug)) ? namesIn(path.join(root, slug)) : [])) ?? [],
      )
      .filter(isSessionId);
  }
}
