import { bestEffort, EXIT, messageOf } from '../../base/errors.ts';
import { lstatIfPresent, namesIn } from '../../base/files.ts';
import { count, shortId } from '../../base/text.ts';
import { formatSize } from '../../base/units.ts';
import { assertTrusted, findAllLiveFolders } from '../../claude/folders.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { sameSlug } from '../../claude/paths.ts';
import type { Context } from '../../session/context.ts';
import { tidyStore } from '../../session/retention.ts';
import { saveSession } from '../../session/save.ts';
import type { SaveResult } from '../../snapshot/save/save.ts';
import { rejectAllWithNames, resolveSession } from '../arguments/session.ts';
import { exitCodeFor, nameOmissions, omissionsJson, print, printJson, reportError, say, warn } from '../output.ts';
import { progress } from '../progress.ts';

export async function save(
  context: Context,
  options: { all?: boolean; quiet?: boolean; json?: boolean },
  names: string[],
): Promise<number> {
  rejectAllWithNames(options.all, names);
  assertTrusted(context.root);
  const homes = findAllLiveFolders(
    context.roots,
    (slug) => options.all || names.length > 0 || sameSlug(slug, context.slug),
  );
  const ids =
    names.length > 0 ? names.map((name) => resolveSession(context, name, lastUsed(homes)).id) : [...homes.keys()];
  const signal = stopOnSignals();
  const isChatty = !options.json && !options.quiet;
  const reports: ReturnType<typeof reportOf>[] = [];
  let exitCode: number = EXIT.done;
  for (const id of new Set(ids)) {
    try {
      const cwd = homes.get(id)?.some((home) => home.includes(`${context.slug}/${id}`)) ? context.cwd : undefined;
      const result = await saveSession(context, id, {
        cause: 'manual',
        cwd,
        believe: (deleted) => deleted,
        signal,
        onProgress: progress(`Saving ${shortId(id)}`),
      });
      if (!result.manifest && names.length === 0) continue;
      const report = reportOf(id, result);
      reports.push(report);
      if (isChatty) print(lineOf(report));
      for (const problem of result.problems) warn(`${shortId(id)}: ${problem}`);
      nameOmissions(
        `${shortId(id)}: not saved`,
        result.skipped.filter(({ harmless }) => !(harmless && options.quiet)),
      );
      exitCode ||= exitCodeFor(result.skipped);
    } catch (error) {
      say(`cr: session ${id} was NOT saved`);
      exitCode = reportError(error);
      reports.push({ ...reportOf(id), error: messageOf(error) });
    }
  }
  if (reports.some(({ status }) => status === 'saved')) for (const warning of await tidyStore(context)) warn(warning);
  if (options.json) printJson({ sessions: reports });
  else if (isChatty && reports.length === 0) {
    say(
      options.all
        ? `No session has any files in ${context.root}.`
        : 'No session of this project has any files. `cr save --all` covers every project.',
    );
    say('If they were wiped, `cr snapshots salvage` can rebuild some from transcripts.');
  }
  return exitCode;
}

function reportOf(id: string, result?: SaveResult) {
  const { manifest, committed, isLive, skipped = [] } = result ?? {};
  return {
    id,
    title: metadataOf(manifest).title,
    status: !result ? 'failed' : !manifest ? 'empty' : !isLive ? 'gone' : committed ? 'saved' : 'unchanged',
    snapshot: manifest?.number,
    files: manifest?.files ?? 0,
    bytes: manifest?.bytes ?? 0,
    skipped: omissionsJson(skipped),
    error: undefined as string | undefined,
  };
}

function lineOf({ id, status, snapshot, files, bytes }: ReturnType<typeof reportOf>): string {
  if (status === 'empty') return `${shortId(id)}  empty, so nothing was saved`;
  const state = { saved: 'saved as', unchanged: 'unchanged since', gone: 'folder gone; kept' }[status];
  return `${shortId(id)}  ${state} snapshot ${snapshot}: ${count(files, 'file')}, ${formatSize(bytes)}`;
}

/** Claude leaves empty folders behind, and `latest` must not mean one of them. */
function lastUsed(homes: Map<string, string[]>): Map<string, number> {
  const timeOf = (home: string): number =>
    Math.max(
      0,
      ...['scratchpad', 'tasks']
        .map((name) => `${home}/${name}`)
        .map((dir) => bestEffort(() => (namesIn(dir).length > 0 ? lstatIfPresent(dir)?.mtimeMs : 0)) ?? 0),
    );
  return new Map([...homes].map(([id, dirs]) => [id, Math.max(...dirs.map(timeOf))]));
}

/** The first signal commits what has been read. A second one ends the process. */
function stopOnSignals(): AbortSignal {
  const stopper = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopper.abort());
  return stopper.signal;
}
