import { bestEffort, messageOf } from '../../base/errors.ts';
import { releaseMemory } from '../../base/release-memory.ts';
import { MiB, SECOND } from '../../base/units.ts';
import { launchOf } from '../../claude/args.ts';
import { metadataOf, type RunFacts } from '../../claude/metadata.ts';
import { markWatched, runningSessions, unmarkWatched } from '../../session/running.ts';
import { type Intent, type SaveMemory, type SaveResult, type Slice, saveSession } from '../../session/save.ts';
import { isThinningDue, thin } from '../../session/thinning.ts';
import { BaseCache } from '../../snapshot/save/open-base.ts';
import { liesIn, Scope, startsAtTop } from '../../snapshot/scope.ts';
import { type Manifest, readHead } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import { remadeNotice } from '../notes.ts';
import { pathsThatAre, TREE_ENTRIES } from './backlog.ts';
import { Healer } from './heal.ts';
import type { Hosting } from './hosting.ts';
import type { SessionJob } from './lanes.ts';
import { SaveWarnings } from './save-warnings.ts';
import type { KeptSession } from './session-finder.ts';
import { LARGE_BYTES, maxUnseenMs, type Outcome, type Session, unsavedIn } from './session-schedule.ts';
import { TreeEvents } from './tree-events.ts';

const QUICK_PASS = { bytes: 16 * MiB, count: 2000 };
const RELEASE = { afterBytes: 4 * MiB, afterQuiet: 9 * SECOND };

let releaseTimer: NodeJS.Timeout | undefined;

/** Does the jobs of one session. */
export class SessionWorker {
  readonly id: string;
  readonly healer: Healer;
  readonly warnings: SaveWarnings;
  session: KeptSession;
  manifest: Manifest | undefined;
  /** Of the last save that started at the top, unless that failed. */
  result: SaveResult | undefined;
  hasCommitted = false;
  private readonly hosting: Hosting;
  private readonly scheduled: () => Session;
  private readonly memory: SaveMemory = {};
  private readonly events = new TreeEvents();
  private baseCache = new BaseCache();
  /** From then on, how the session ends is for its next run to say. */
  private hasRecordedLeaving = false;

  constructor(hosting: Hosting, session: KeptSession, scheduled: () => Session) {
    this.hosting = hosting;
    this.session = session;
    this.scheduled = scheduled;
    this.id = session.id;
    this.healer = new Healer(hosting, session.id, () => this.session.folders);
    this.warnings = new SaveWarnings(hosting.notifier, session.id, hosting.context.store);
  }

  /** The other ids under which claude keeps this session's task output. */
  get uses(): string[] {
    return this.memory.metadata?.uses ?? [];
  }

  takeHints(): string[] {
    return this.events.takeHints();
  }

  async work({ kind, taken }: SessionJob, signal: AbortSignal): Promise<Outcome> {
    const { context, notifier } = this.hosting;
    switch (kind) {
      case 'pass':
        return this.pass(signal);
      case 'files': {
        const paths = taken.flatMap(([, work]) => (work.is === 'large' ? work.unit.paths : []));
        return this.save('files', this.checkpoint, { scope: new Scope(paths) }, signal);
      }
      case 'scan':
        this.events.reset();
        return this.saveInTrees([...this.scheduled().trees, ...pathsThatAre(taken, 'vanished')], signal);
      case 'hints':
        return this.saveInTrees(pathsThatAre(taken, 'hinted'), signal);
      case 'heal':
        await this.healer.heal(signal);
        return { isDone: true };
      case 'thin':
        notifier.warn(...(await thin(context, storeOf(context, this.id), signal)));
        return { isDone: true };
      case 'retire':
        return this.retire(signal);
      case 'look':
        return this.look(signal);
      case 'last save':
        return this.lastSave(pathsThatAre(taken, 'hinted'), signal);
    }
  }

  /** Saves all that is quick to save, and finds out what is not. */
  private async pass(signal: AbortSignal): Promise<Outcome> {
    if (!this.session.isStray) markWatched(this.hosting.context, this.id);
    const outcome = await this.save('top', this.checkpoint, this.quickSlice(), signal);
    return { ...outcome, wipe: this.healer.wipeIn(this.manifest, this.result !== undefined, this.memory.metadata) };
  }

  private quickSlice(): Slice {
    const { trees, backlog } = this.scheduled();
    const unsaved = unsavedIn(this.scheduled());
    const large = new Set(pathsThatAre(unsaved, 'large'));
    return {
      scope: new Scope([''], [...trees, ...pathsThatAre(unsaved, 'vanished')]),
      treeSize: TREE_ENTRIES,
      isBehind: (tree) => !trees.has(tree) || backlog.get(tree)?.is === 'behind',
      unsavedElsewhere: () =>
        [...pathsThatAre(unsavedIn(this.scheduled()), 'hinted', 'large'), ...this.events.hints].filter((path) =>
          liesIn(trees, path),
        ),
      defers: ({ path, size }, { bytes, count }) =>
        size > 0 &&
        (size >= LARGE_BYTES || bytes + size > QUICK_PASS.bytes || count >= QUICK_PASS.count || large.has(path)),
    };
  }

  private async saveInTrees(paths: string[], signal: AbortSignal): Promise<Outcome> {
    const large = new Set(pathsThatAre(unsavedIn(this.scheduled()), 'large'));
    const slice: Slice = {
      scope: new Scope(paths),
      defers: ({ path, size }) => size >= LARGE_BYTES || large.has(path),
      unsavedElsewhere: () => [
        ...pathsThatAre(unsavedIn(this.scheduled()), 'large'),
        ...pathsThatAre(this.scheduled().backlog, 'behind', 'vanished'),
      ],
      onFolder: (path, file) => this.events.watch(path, file),
    };
    return this.save('trees', this.checkpoint, slice, signal);
  }

  /** The small files go first, and then what events have reported, in case there is no time for more. */
  private async lastSave(hints: string[], signal: AbortSignal): Promise<Outcome> {
    const { run, ending } = this.hosting;
    const { trees } = this.scheduled();
    const hasSlowParts = trees.size + unsavedIn(this.scheduled()).length > 0;
    const hinted = [...hints, ...this.takeHints()].filter((path) => liesIn(trees, path));
    const earlier: Outcome[] = [];
    if (hasSlowParts) earlier.push(await this.save('top', this.checkpoint, this.quickSlice(), signal));
    if (hinted.length > 0) earlier.push(await this.saveInTrees(hinted, signal));
    this.events.reset();
    const intent: Intent = { kind: 'exit', run: run.name, maxUnseenMs: this.unseen, isCutOff: ending?.isCutOff };
    const outcome = await this.save('all', intent, {}, signal);
    return { ...outcome, needsThinning: [...earlier, outcome].some(({ needsThinning }) => needsThinning) };
  }

  private async retire(signal: AbortSignal): Promise<Outcome> {
    const { context, run } = this.hosting;
    const use = await (await import('../../session/free/folder-use.ts')).lookAtFolderUse();
    const folders = [...this.session.folders, ...(this.manifest?.homes ?? []).map(({ dir }) => dir)];
    if (folders.some((folder) => use.of(folder).isUsed === 'yes')) return { isDone: false };
    const outcome = await this.save('all', { kind: 'exit', run: run.name, maxUnseenMs: this.unseen }, {}, signal);
    if (!outcome.isDone || outcome.hasFoundWork || this.session.isOpen) return { ...outcome, isDone: false };
    this.events.reset();
    this.baseCache = new BaseCache();
    unmarkWatched(context, this.id);
    return outcome;
  }

  /** For a writer that no process list shows, such as a subagent. A session that has gone to others is left to them. */
  private async look(signal: AbortSignal): Promise<Outcome> {
    const { context, run } = this.hosting;
    if (!storeOf(context, this.id).exists() || runningSessions(context).has(this.id)) return { isDone: true };
    const outcome = await this.save('top', { kind: 'catch up', run: run.name }, this.quickSlice(), signal);
    this.baseCache = new BaseCache();
    return outcome;
  }

  private get unseen(): number {
    return maxUnseenMs(this.scheduled());
  }

  private get checkpoint(): Intent {
    return { kind: 'checkpoint', run: this.hosting.run.name, maxUnseenMs: this.unseen };
  }

  private factsFor(intent: Intent): RunFacts | undefined {
    const { briefing, context, ending } = this.hosting;
    if (this.session.cwd === undefined || intent.kind === 'catch up') return undefined;
    const launch = briefing && launchOf(briefing.words, context.cwd);
    if (!this.session.isCurrent) return this.hasRecordedLeaving ? undefined : { lastRun: 'ended', launch };
    if (intent.kind !== 'exit' || !ending) return { lastRun: 'open', launch };
    return { lastRun: ending.isCutOff ? 'open' : 'ended', launch, exit: ending.exit };
  }

  private async save(part: string, intent: Intent, slice: Slice, signal: AbortSignal): Promise<Outcome> {
    const { context, notifier } = this.hosting;
    const { folders, cwd } = this.session;
    const isFromTop = startsAtTop(slice);
    const baseCache = part === 'top' ? this.baseCache : undefined;
    const onProgress = this.hosting.ending && this.hosting.progress('Saving');
    let result: SaveResult;
    try {
      const control = { signal, onProgress, baseCache, memory: this.memory };
      const runFacts = this.factsFor(intent);
      result = await saveSession(context, this.id, { intent, slice, control, hints: { folders, cwd, runFacts } });
      if (runFacts) this.hasRecordedLeaving = [runFacts, metadataOf(result.manifest)].every(hasEnded);
    } catch (error) {
      this.manifest = bestEffort(() => readHead(storeOf(context, this.id)).manifest) ?? this.manifest;
      if (isFromTop) this.result = undefined;
      this.warnings.failed(part, messageOf(error), this.manifest, this.hosting.ending !== undefined);
      return { isDone: false };
    }
    if (isFromTop) [this.result, this.manifest] = [result, result.manifest];
    this.warnings.worked(part, result, signal.aborted || this.hosting.ending !== undefined);
    if (result.remade.length > 0) notifier.tell(remadeNotice(this.id, result.remade));
    this.hasCommitted ||= result.committed > 0;
    if (result.addedBytes >= RELEASE.afterBytes) releaseMemoryLater();
    const { scanned, trees, deferred, unsettled } = result;
    return {
      ...{ scanned, trees, deferred, unsettled, hasEvents: this.events.isComplete },
      isDone: !signal.aborted,
      hasCommitted: result.committed > 0,
      hasFoundWork: result.addedBytes > 0 || deferred.length > 0,
      needsThinning: isThinningDue(result),
    };
  }
}

const hasEnded = ({ lastRun }: RunFacts): boolean => lastRun === 'ended';

function releaseMemoryLater(): void {
  clearTimeout(releaseTimer);
  releaseTimer = setTimeout(releaseMemory, RELEASE.afterQuiet);
}
