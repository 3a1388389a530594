import type { Omission } from '../../base/errors.ts';
import { sum } from '../../base/lists.ts';
import { retryIfOvertaken } from '../../store/draft.ts';
import { type Entry, isLostFrom } from '../../store/entry.ts';
import type { Manifest } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { covers, startsAtTop } from '../scope.ts';
import { repositoryOf } from '../sqlite-and-git.ts';
import { classifyAbsences, isMarkerIntact } from './classify-absences.ts';
import { Batches } from './commit/batches.ts';
import { distinct, omissionsAfter } from './commit/omissions.ts';
import { observeAbsences } from './commit/reconcile.ts';
import { revokedIn, showsWipe, updateFor } from './folder-state.ts';
import { movedAway } from './moves.ts';
import { openBase, remainingDamage, type SaveBase } from './open-base.ts';
import { groupIntoUnits } from './read/group-into-units.ts';
import { refusals } from './read/limits.ts';
import { type Outcome, readChanges } from './read/read-changes.ts';
import type { SaveRequest, SaveResult, Subject } from './request.ts';
import { type Change, isAttachedPlace, type Survey, surveyAll } from './survey.ts';

export const save = (sessionStore: SessionStore, request: SaveRequest): Promise<SaveResult> =>
  retryIfOvertaken(async () => {
    const base = await (request.baseCache?.open(sessionStore) ?? openBase(sessionStore));
    const subject = request.locate(base.head.manifest);
    const surveys = await surveyAll(base, subject, request);
    const { absences, units, updates, refused, oldNames, followsWipe, remade } = await plan(
      base,
      surveys,
      subject,
      request,
    );
    const isFromTop = startsAtTop(request);
    const about = isFromTop ? subject.about : undefined;
    const batches = new Batches(base, updates, {
      ...request,
      about,
      knowsAllFolders: isFromTop,
      pinsParent: followsWipe,
    });
    try {
      batches.add(absences);
      const outcome = await readChanges(units, refused, batches, request, subject.activity);
      outcome.unsettled.push(...oldNames);
      const hasNewFacts = isFromTop && (subject.hasNewFacts || base.head.problems.length > 0);
      await finish(batches, surveys, outcome, request, (hasNewFacts ?? false) && batches.committed === 0);
      return { ...(await report(base, batches, surveys, outcome)), remade };
    } finally {
      batches.abandon();
    }
  });

/** Decides what each absence means, and what there is to read. */
async function plan(base: SaveBase, surveys: Survey[], { activity }: Subject, request: SaveRequest) {
  const now = Date.now();
  const plans = [];
  for (const survey of surveys) {
    const { id } = survey.folder;
    const { deleted: gone, lost, excluded } = classifyAbsences(survey, activity, now, request.blindFor);
    const oldNames = await movedAway(survey, base.listing, gone, request.unsavedElsewhere);
    const deleted = gone.filter(({ path }) => !covers(oldNames, path));
    const revived = await revokedIn(survey, base.listing, now, request);
    const { units, apart } = groupIntoUnits(survey, deleted);
    const isWipe = revived.length > 0 || showsWipe(survey, lost, now);
    // A file that changed across a broken marker may have been wiped, and then made again from nothing.
    const mayBeStub = ({ held }: Change): boolean =>
      held?.type === 'file' && (!isMarkerIntact(survey) || isLostFrom(held, id));
    const isRemade = ({ held, live }: Change): boolean =>
      live.size < (held?.size ?? 0) &&
      !repositoryOf(live.path) &&
      (survey.folder.marker !== undefined || isLostFrom(held as Entry, id));
    const stubs = isAttachedPlace(survey) ? [] : survey.changes.filter(mayBeStub);
    plans.push({
      deleted,
      remade: stubs.filter(isRemade).map(({ live }) => live.path),
      oldNames,
      units,
      absences: [
        ...observeAbsences('revived', id, revived),
        ...observeAbsences('lost', id, lost),
        ...observeAbsences('excluded', id, excluded),
        ...observeAbsences('deleted', id, apart),
      ],
      updates: isAttachedPlace(survey) ? [] : [updateFor(survey, isWipe, now, request)],
      isWipe: !isAttachedPlace(survey) && (isWipe || stubs.length > 0),
    });
  }
  const changed = surveys.flatMap((survey) => survey.changes.splice(0).map(({ live }) => live));
  return {
    absences: plans.flatMap(({ absences }) => absences),
    units: plans.flatMap(({ units }) => units.splice(0)),
    oldNames: plans.flatMap(({ oldNames }) => [...oldNames]),
    updates: plans.flatMap(({ updates }) => updates),
    refused: await refusals(
      base.listing,
      changed,
      plans.flatMap(({ deleted }) => deleted),
      request,
    ),
    remade: plans.flatMap(({ remade }) => remade),
    followsWipe: plans.some(({ isWipe }) => isWipe),
  };
}

/** The last commit also says what was left out or left for later. */
async function finish(
  batches: Batches,
  surveys: Survey[],
  outcome: Outcome,
  { isBehind }: SaveRequest,
  isNeededAnyway: boolean,
): Promise<void> {
  const postponed = new Set(outcome.deferred.flatMap(({ paths }) => paths));
  const trees = surveys.flatMap((survey) => survey.trees);
  const unsaved = outcome.deferred.map(({ paths }) => paths[0] as string);
  for (const tree of trees) if ((await batches.listing.versionsOf(tree)).length === 0) unsaved.push(tree);
  const fieldsFor = (parent: Manifest | undefined) =>
    omissionsAfter(parent, surveys, {
      skipped: skippedIn(surveys, outcome),
      pending: [...unsaved, ...trees.filter((tree) => isBehind?.(tree))],
      postponed,
    });
  const { manifest } = batches;
  const [is, was] = [fieldsFor(manifest), { skipped: manifest?.skipped ?? [], pending: manifest?.pending }];
  const asText = ({ skipped }: typeof is): string => String(skipped.map((item) => JSON.stringify(item)).sort());
  // A file can be older than a snapshot only if there is one, so that more is pending is no reason to make it.
  const isOutdated = asText(is) !== asText(was) || (was.pending?.some((path) => !is.pending?.includes(path)) ?? false);
  const hasSomething = manifest !== undefined || surveys.length > 0;
  if (batches.hasNews || (hasSomething && (isNeededAnyway || isOutdated))) await batches.commit(fieldsFor);
}

const skippedIn = (surveys: Survey[], outcome: Outcome): Omission[] =>
  distinct([...surveys.flatMap(({ skipped }) => skipped), ...outcome.skipped]);

async function report(base: SaveBase, batches: Batches, surveys: Survey[], outcome: Outcome) {
  const { manifest, committed, addedBytes } = batches;
  const { unfitted, deferred, unsettled } = outcome;
  const isDone = deferred.length === 0 && surveys.every(({ scope }) => scope.startsAtTop && scope.except.size === 0);
  const damage = base.damaged && (isDone || committed > 0) ? await remainingDamage(batches.listing, base.damaged) : [];
  return {
    ...{ manifest, committed, addedBytes, unfitted, deferred, unsettled },
    skipped: [...skippedIn(surveys, outcome), ...outcome.torn],
    problems: [
      ...new Set([...base.head.problems, ...batches.problems, ...outcome.problems, ...(isDone ? damage : [])]),
    ],
    isLive: surveys.some((survey) => !isAttachedPlace(survey) && survey.scanned + survey.trees.length > 0),
    scanned: sum(surveys, ({ scanned }) => scanned),
    trees: [...new Set(surveys.flatMap(({ trees }) => trees))],
  };
}
