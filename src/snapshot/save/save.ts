import type { Omission } from '../../base/errors.ts';
import { sum } from '../../base/lists.ts';
import { retryIfOvertaken } from '../../store/draft.ts';
import type { Manifest } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { liesIn, startsAtTop } from '../scope.ts';
import { unitOf } from '../units.ts';
import { carryOut, judgeSurvey } from './absences.ts';
import { Batches } from './commit/batches.ts';
import { distinct, nowExcluded, omissionsAfter } from './commit/omissions.ts';
import { observeAbsences } from './commit/reconcile.ts';
import type { Verdict } from './judge.ts';
import { movedAway } from './moves.ts';
import { openBase, remainingDamage, type SaveBase } from './open-base.ts';
import { refusals } from './read/limits.ts';
import { readChanges } from './read/read-changes.ts';
import type { Outcome } from './read/read-task.ts';
import { rulesOf, type SaveRequest, type SaveResult, type Saving, type Subject } from './request.ts';
import { isAttachedPlace, type Survey, surveyAll } from './survey.ts';
import { groupIntoTasks, type Task } from './tasks.ts';

interface Judged {
  survey: Survey;
  verdict: Verdict;
}

export const save = (
  sessionStore: SessionStore,
  { config, order, locate }: Subject,
  { intent, slice = {}, control = {} }: SaveRequest,
): Promise<SaveResult> =>
  retryIfOvertaken(async () => {
    const base = await (control.baseCache?.open(sessionStore) ?? openBase(sessionStore));
    const session = locate(base.head.manifest);
    const saving: Saving = { config, order, session, rules: rulesOf(intent), slice, control };
    const surveys = await surveyAll(base, session, { ...slice, config, signal: control.signal });
    const judged = await judgeAll(base, surveys, saving);
    const batches = beginBatches(base, judged, saving);
    try {
      const { tasks, oldNames } = await planTasks(judged, batches, saving);
      const refused = await applyLimits(base, judged, saving);
      // Only the tasks hold the changes from here on, so that the memory of each is free once it is read.
      for (const survey of surveys) survey.changes = [];
      const outcome = await readChanges(tasks, refused, batches, saving);
      outcome.unsettled = outcome.unsettled.concat(oldNames);
      const excluded = nowExcluded(
        judged.flatMap(({ verdict }) => verdict.excluded),
        base.head.manifest,
      );
      await commitLast(base, batches, surveys, { ...outcome, skipped: outcome.skipped.concat(excluded) }, saving);
      tellOfExcluded(excluded, outcome, saving);
      return await report(base, batches, judged, outcome);
    } finally {
      batches.abandon();
    }
  });

async function judgeAll({ listing }: SaveBase, surveys: Survey[], { rules, session }: Saving): Promise<Judged[]> {
  const judged: Judged[] = [];
  for (const survey of surveys)
    judged.push({ survey, verdict: await judgeSurvey(survey, listing, rules, session.activity) });
  return judged;
}

/** The first batch starts with all that needs no reading, but for deletions. */
function beginBatches(base: SaveBase, judged: Judged[], { config, rules, session, slice }: Saving): Batches {
  const knowsAllFolders = startsAtTop(slice);
  const about = knowsAllFolders ? session.about : undefined;
  const updates = judged.flatMap(({ survey, verdict }) => (isAttachedPlace(survey) ? [] : carryOut(survey, verdict)));
  const batches = new Batches(base, updates, { ...rules, config, about, knowsAllFolders });
  for (const { survey, verdict } of judged) {
    for (const kind of ['revived', 'lost', 'excluded'] as const)
      batches.add(observeAbsences(kind, survey.folder.id, verdict[kind]));
    if (verdict.pin) batches.keepParent('pinned');
  }
  return batches;
}

/** A deletion waits for the unit that it is part of, or for the new name of what was moved. The others go in at once. */
async function planTasks(judged: Judged[], batches: Batches, { slice }: Saving) {
  const plan: { tasks: Task[]; oldNames: string[] } = { tasks: [], oldNames: [] };
  for (const { survey, verdict } of judged) {
    const oldNames = await movedAway(survey, batches.listing, verdict.deleted, slice.unsavedElsewhere);
    const { tasks, loose } = groupIntoTasks(
      survey,
      verdict.deleted.filter(({ path }) => !liesIn(oldNames, path)),
    );
    batches.add(observeAbsences('deleted', survey.folder.id, loose));
    plan.tasks = plan.tasks.concat(tasks);
    plan.oldNames = plan.oldNames.concat([...oldNames]);
  }
  return plan;
}

function applyLimits({ listing }: SaveBase, judged: Judged[], saving: Saving): Promise<Map<string, string>> {
  const changes = judged.flatMap(({ survey }) => survey.changes);
  const deleted = judged.flatMap(({ verdict }) => verdict.deleted);
  return refusals(listing, changes, deleted, saving);
}

/** The last commit also says what was left out or left for later. */
async function commitLast(base: SaveBase, batches: Batches, surveys: Survey[], outcome: Outcome, saving: Saving) {
  const { session, slice } = saving;
  const postponed = new Set(outcome.deferred.flatMap(({ paths }) => paths));
  const moving = outcome.moving.map(({ path }) => path);
  const pending = [...moving, ...outcome.deferred.map(({ paths }) => paths[0] as string)];
  for (const tree of surveys.flatMap(({ trees }) => trees))
    if (slice.isBehind?.(tree) || (await batches.listing.versionsOf(tree)).length === 0) pending.push(tree);
  const fieldsFor = (parent: Manifest | undefined) =>
    omissionsAfter(parent, surveys, { skipped: skippedIn(surveys, outcome), pending, postponed });

  const isNeeded = (): boolean => {
    const { manifest } = batches;
    if (batches.hasNews) return true;
    if (!manifest && surveys.length === 0) return false;
    const mayRecordFacts = startsAtTop(slice) && batches.committed === 0;
    if (mayRecordFacts && (session.hasNewFacts || base.head.problems.length > 0)) return true;
    const next = fieldsFor(manifest);
    if (asText(next.skipped) !== asText(manifest?.skipped ?? [])) return true;
    // What only awaits its turn is no reason for a snapshot. What may never get one is.
    if (moving.some((path) => next.pending?.includes(path) && !manifest?.pending?.includes(path))) return true;
    return manifest?.pending?.some((path) => !next.pending?.includes(path)) ?? false;
  };
  if (isNeeded()) await batches.commit(fieldsFor);
}

const asText = (omissions: Omission[]): string => String(omissions.map((item) => JSON.stringify(item)).sort());

const skippedIn = (surveys: Survey[], outcome: Outcome): Omission[] =>
  distinct([...surveys.flatMap(({ skipped }) => skipped), ...outcome.skipped]);

/** Only this one save knows, and what a checkpoint has skipped is never shown. */
function tellOfExcluded(excluded: Omission[], outcome: Outcome, { rules }: Saving): void {
  if (rules.cause === 'checkpoint') outcome.problems.push(...excluded.map(({ path, reason }) => `${path}: ${reason}`));
  else outcome.skipped.push(...excluded);
}

async function report(base: SaveBase, batches: Batches, judged: Judged[], outcome: Outcome): Promise<SaveResult> {
  const { manifest, committed, addedBytes } = batches;
  const { unfitted, deferred, unsettled } = outcome;
  const surveys = judged.map(({ survey }) => survey);
  const isDone = deferred.length === 0 && surveys.every(({ scope }) => scope.startsAtTop && scope.except.size === 0);
  const damage = base.damaged && (isDone || committed > 0) ? await remainingDamage(batches.listing, base.damaged) : [];
  return {
    ...{ manifest, committed, addedBytes, unfitted, deferred, unsettled },
    skipped: [...skippedIn(surveys, outcome), ...outcome.moving],
    problems: [
      ...new Set([...base.head.problems, ...batches.problems, ...outcome.problems, ...(isDone ? damage : [])]),
    ],
    // Git shortens its own files all the time.
    remade: judged.flatMap(({ survey, verdict }) =>
      verdict.remade.filter((path) => unitOf(path, survey.known)?.make !== 'git'),
    ),
    isLive: surveys.some((survey) => !isAttachedPlace(survey) && survey.scanned + survey.trees.length > 0),
    scanned: sum(surveys, ({ scanned }) => scanned),
    trees: [...new Set(surveys.flatMap(({ trees }) => trees))],
  };
}
