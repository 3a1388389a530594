import { EXIT, isSerious, messageOf } from '../../base/errors.ts';
import { groupBy, sum } from '../../base/lists.ts';
import { count, shortId } from '../../base/text.ts';
import { formatSize } from '../../base/units.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { assertTrusted } from '../../claude/temp-folders.ts';
import { installedHooks } from '../../run/hooks/command.ts';
import type { Context } from '../../session/context.ts';
import type { Freed, FreeOptions } from '../../session/free/free.ts';
import { findSession, unsavedSessions, withSessionsListed } from '../../session/lookup.ts';
import { describeRemade } from '../../session/save.ts';
import { presentSessions, saveByHand } from '../../session/save-by-command.ts';
import { tidyStore } from '../../session/tidy-up.ts';
import { hooksObstacle } from '../../setup/hooks-obstacle.ts';
import { hasHadFiles } from '../../store/recency.ts';
import { rejectAllWithNames, rejectFlags, resolveWholeSession } from '../arguments/session.ts';
import { exitCodeFor, nameOmissions, omissionsJson, print, printJson, reportError, say, warn } from '../output.ts';
import { progress } from '../progress.ts';

interface Options {
  all?: boolean;
  free?: boolean;
  dryRun?: boolean;
  quiet?: boolean;
  json?: boolean;
}

/** What became of one session. */
interface Outcome {
  id: string;
  saved?: Awaited<ReturnType<typeof saveByHand>>;
  freed?: Freed;
  error?: string;
  exitCode: number;
}

export async function save(context: Context, options: Options, names: string[]): Promise<number> {
  rejectAllWithNames(options.all, names);
  if (!options.free) rejectFlags(options, ['--dry-run'], 'goes with --free');
  assertTrusted(context.root);
  const shared = { signal: stopOnSignals(), seen: {} };
  const isChatty = !options.json && !options.quiet;
  const isNamed = names.length > 0;
  const outcomes: Outcome[] = [];
  await withSessionsListed(context, async () => {
    const ids = isNamed ? idsOf(context, options, names) : presentSessions(context, options.all ? 'all' : 'project');
    for (const id of ids) {
      const outcome = await saveAndFree(context, options, id, shared);
      if (isNamed || outcome.saved?.manifest || outcome.error || hasFreed(outcome)) outcomes.push(outcome);
      if (isChatty && (isNamed || outcome.saved?.isLive || hasFreed(outcome))) print(...linesOf(outcome, options));
      nameFaults(outcome, options);
    }
  });
  const committed = new Set(outcomes.filter(({ saved }) => saved?.committed).map(({ id }) => id));
  if (options.all && !options.dryRun) {
    const missed = (await import('../../setup/missed-sessions.ts')).missedWarning(context, committed);
    if (missed) warn(missed);
  }
  if (!options.dryRun) for (const warning of await tidyStore(context, committed.size > 0)) warn(warning);

  if (options.json) printJson({ dryRun: options.dryRun ?? false, sessions: outcomes.map(toJson) });
  else if (isChatty) sumUp(context, options, outcomes, isNamed);
  const codes = new Set(outcomes.map(({ exitCode }) => exitCode));
  return [EXIT.failed, EXIT.incomplete].find((code) => codes.has(code)) ?? EXIT.done;
}

function idsOf(context: Context, { free }: Options, names: string[]): Set<string> {
  const unsaved = unsavedSessions(context);
  const resolve = (name: string) =>
    free ? resolveWholeSession(context, name, { unsaved }) : findSession(context, name, { unsaved });
  return new Set(names.map((name) => resolve(name).id));
}

async function saveAndFree(
  context: Context,
  options: Options,
  id: string,
  { signal, seen }: FreeOptions & { signal: AbortSignal },
): Promise<Outcome> {
  const { all, free = false, dryRun } = options;
  const outcome: Outcome = { id, exitCode: EXIT.done };
  try {
    const intent = { kind: 'manual', isVouched: !all, isBeforeFree: free } as const;
    const control = { signal, onProgress: progress(`Saving ${shortId(id)}`) };
    if (!dryRun) outcome.saved = await saveByHand(context, id, { intent, control });
    if (free) {
      const { freeSession } = await import('../../session/free/free.ts');
      outcome.freed = await freeSession(context, id, {
        dryRun,
        signal,
        seen,
        onProgress: progress(`Checking ${shortId(id)}`),
      });
    }
    const { saved, freed } = outcome;
    return { ...outcome, exitCode: exitCodeFor(saved?.skipped ?? [], saved?.problems ?? [], freed?.left ?? []) };
  } catch (error) {
    const exitCode = reportError(error, `session ${id} was NOT ${outcome.saved || dryRun ? 'freed' : 'saved'}`);
    return { ...outcome, error: messageOf(error), exitCode };
  }
}

const hasFreed = ({ freed }: Outcome): boolean => freed !== undefined && freed.files + freed.left.length > 0;

/** For each reason. One exclude pattern can leave thousands. */
const MOST_LEFT = 10;

function nameFaults({ id, saved, freed }: Outcome, { quiet }: Options): void {
  const [skipped, left] = [saved?.skipped ?? [], freed?.left ?? []];
  for (const problem of saved?.problems ?? []) warn(`${shortId(id)}: ${problem}`);
  if (saved?.remade.length) warn(`${shortId(id)}: ${describeRemade(id, saved.remade)}`);
  // What is left includes all that was not saved.
  nameOmissions(`${shortId(id)}: not saved`, quiet || freed ? skipped.filter(isSerious) : skipped);
  for (const [reason, alike] of groupBy(quiet ? left.filter(isSerious) : left, ({ reason }) => reason)) {
    nameOmissions(`${shortId(id)}: left`, alike.slice(0, MOST_LEFT));
    if (alike.length > MOST_LEFT)
      say(`cr: ${shortId(id)}: left ${alike.length - MOST_LEFT} more, which --json names: ${reason}`);
  }
}

function statusOf({ saved, error }: Outcome): 'saved' | 'unchanged' | 'gone' | 'empty' | 'failed' | undefined {
  if (!saved) return error ? 'failed' : undefined;
  const { manifest, committed, isLive } = saved;
  if (!manifest) return 'empty';
  return !isLive && hasHadFiles(manifest) ? 'gone' : committed ? 'saved' : 'unchanged';
}

function toJson(outcome: Outcome) {
  const { id, saved, freed, error } = outcome;
  const { number, files = 0, bytes = 0 } = saved?.manifest ?? {};
  return {
    id,
    title: metadataOf(saved?.manifest).title,
    status: statusOf(outcome),
    snapshot: number,
    files,
    bytes,
    skipped: omissionsJson(saved?.skipped ?? []),
    freed: freed && { ...freed, left: omissionsJson(freed.left) },
    error,
  };
}

const amount = (files: number, bytes: number): string => `${count(files, 'file')}, ${formatSize(bytes)}`;

function linesOf(outcome: Outcome, { dryRun }: Options): string[] {
  const { id, status, snapshot, files, bytes, freed } = toJson(outcome);
  const held = `snapshot ${snapshot}: ${hasHadFiles(outcome.saved?.manifest) ? amount(files, bytes) : 'its conversation'}`;
  const texts = {
    saved: `saved as ${held}`,
    unchanged: `unchanged since ${held}`,
    gone: `folder gone; kept ${held}`,
    empty: 'empty, so nothing was saved',
    failed: undefined,
  };
  const parts = [
    status && texts[status],
    freed?.files && (dryRun ? `would free ${amount(freed.files, freed.bytes)}` : `freed ${formatSize(freed.bytes)}`),
  ].filter(Boolean);
  return parts.length > 0 ? [`${shortId(id)}  ${parts.join('; ')}`] : [];
}

function sumUp(context: Context, { all, free, dryRun }: Options, outcomes: Outcome[], isNamed: boolean): void {
  // These can be hundreds, so they share one line.
  const folderless = isNamed ? [] : outcomes.filter(({ saved }) => saved?.manifest && !saved.isLive);
  const changed = folderless.filter(({ saved }) => saved?.committed).length;
  if (folderless.length > 0)
    print(
      `Not listed, ${count(folderless.length, 'session')} with nothing in the temp folder: ${changed} saved, ${folderless.length - changed} unchanged`,
    );
  const freedBytes = formatSize(sum(outcomes, ({ freed }) => freed?.bytes ?? 0));
  if (free && !outcomes.some(({ freed }) => freed?.files))
    print(dryRun ? 'Nothing would be freed.' : 'Nothing was freed.');
  else if (free && dryRun) print(`Would free ${freedBytes}.`);
  else if (free) print(`Freed ${freedBytes}.`, ...waysBack(context));
  if (outcomes.length > 0) return;
  say(
    all
      ? `No session has any files in ${context.root}.`
      : 'No session of this project has any files. `cr save --all` covers every project.',
  );
  if (!free) say('If they were wiped, `cr snapshots salvage` can rebuild some from transcripts.');
}

function waysBack(context: Context): string[] {
  const hasHooks = installedHooks(context).length > 0 && !hooksObstacle(context);
  return hasHooks
    ? ["Any resume, or `cr restore`, brings a session's files back."]
    : [
        "`cr --resume` or `cr restore` brings a session's files back.",
        'A plain `claude --resume` does so only with the hooks of `cr setup hooks`.',
      ];
}

/** The first signal commits what has been read. A second one ends the process. */
function stopOnSignals(): AbortSignal {
  const stopper = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopper.abort());
  return stopper.signal;
}
