import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, UsageError } from '../../base/errors.ts';
import { PRIVATE_DIR, realPath } from '../../base/files.ts';
import { parentOf } from '../../base/names.ts';
import { count, shortId, shownWord } from '../../base/text.ts';
import { formatAge, formatSize, isoTime } from '../../base/units.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { listTranscripts } from '../../claude/transcripts.ts';
import { salvageHint } from '../../run/notes.ts';
import type { Context } from '../../session/context.ts';
import { defaultFolder } from '../../session/folders.ts';
import { savedSessions, UnknownSessionError } from '../../session/lookup.ts';
import { countSalvageable, RestoreReport, restoreTaskOutput } from '../../session/restore.ts';
import { type FolderRestore, restoreIntoLiveFolder } from '../../session/restore-folder.ts';
import { type RestoreResult, restore, unsavedPaths } from '../../snapshot/restore/restore.ts';
import { type Entry, totalsOf } from '../../store/entry.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { selectEntries, withPastedPath } from '../arguments/paths.ts';
import { resolveSession } from '../arguments/session.ts';
import { type Opened, openSnapshot } from '../arguments/snapshot.ts';
import { exitCodeFor, nameOmissions, omissionsJson, print, printJson, say, warn } from '../output.ts';
import { progress } from '../progress.ts';
import { canAsk, pickSession } from '../prompts.ts';

interface Options {
  at?: string;
  to?: string;
  force?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

export async function restoreCommand(
  context: Context,
  options: Options,
  name: string | undefined,
  typedPaths: string[],
): Promise<number> {
  if (options.to === '') throw new UsageError('--to needs a folder');
  if (options.to && bestEffort(() => !fs.statSync(options.to as string).isDirectory()))
    throw new UsageError(`--to needs a folder, and ${options.to} is a file`, ['`cr snapshots cat` prints one file.']);
  const paths = withPastedPath(name ?? '', typedPaths);
  const sessionStore = await savedSession(context, name ?? (await ask(context)));
  const opened = await openSnapshot(sessionStore, options.at);
  const { history, manifest } = opened;
  const { dryRun } = options;
  const entries = withFolders(await selectEntries(opened, paths), opened.tree);
  const fill: FolderRestore = {
    manifest,
    entries,
    replace: options.force ? 'all' : 'older',
    dryRun,
    onProgress: progress('Restoring'),
  };

  const root = options.to ? realPath(path.resolve(options.to)) : defaultFolder(context, sessionStore.id, manifest);
  if (options.to && !dryRun) fs.mkdirSync(root, PRIVATE_DIR);
  const result = options.to
    ? await restore(history, { ...fill, root, minFreeSpace: context.config.minFreeSpace })
    : await restoreIntoLiveFolder(context, sessionStore.id, root, history, fill);
  const linked = new RestoreReport();
  if (!options.to && !dryRun && paths.length === 0)
    await restoreTaskOutput(context, metadataOf(manifest).uses ?? [], linked);
  result.failed = result.failed.concat(linked.failed);
  for (const problem of linked.problems) warn(problem);

  const unsaved = unsavedPaths(manifest, root, result).filter(
    ({ path }) => paths.length === 0 || entries.some((entry) => entry.path === path),
  );
  if (options.json) printJson({ ...toJson(opened, root, result, options), skipped: omissionsJson(unsaved) });
  else report(opened, root, result, options);
  nameOmissions('not restored', result.failed);
  nameOmissions('left out of the last save', unsaved);
  nameOmissions(`kept the ${options.to ? 'existing' : 'live'} file`, result.conflicts);
  if (result.conflicts.length > 0 && !options.force)
    say(`  --force replaces such files, after saving them.${options.to ? '' : ' --to DIR restores beside them.'}`);
  return exitCodeFor(result.failed, result.conflicts, unsaved, opened.problems, linked.problems);
}

/** The saved folders above the chosen entries, so that they come back with their own modes. */
function withFolders(chosen: Entry[], tree: Entry[]): Entry[] {
  if (chosen === tree) return tree;
  const above = new Set(chosen.map(({ path }) => parentOf(path)));
  for (const folder of above) above.add(parentOf(folder));
  return [...tree.filter(({ type, path }) => type === 'dir' && above.has(path)), ...chosen];
}

async function ask(context: Context): Promise<string> {
  if (!canAsk())
    throw new UsageError('which session? There is no terminal on which to pick one', [
      'Run `cr restore latest`, or give an id from `cr snapshots`.',
    ]);
  const sessions = savedSessions(context).filter(({ manifest }) => manifest);
  return sessions.length > 0 ? pickSession(sessions) : 'latest';
}

async function savedSession(context: Context, name: string): Promise<SessionStore> {
  try {
    return resolveSession(context, name);
  } catch (error) {
    if (!(error instanceof UnknownSessionError)) throw error;
    const transcripts = new Map(listTranscripts(context.configDir).map(({ id, mtime }) => [id, mtime]));
    const id = bestEffort(() => resolveSession(context, name, transcripts).id);
    const files = id ? await countSalvageable(context, id) : 0;
    throw id && files > 0 ? new CrError(salvageHint(id, files)) : error;
  }
}

const pathsOf = (entries: Entry[]): string[] => entries.filter(({ type }) => type !== 'dir').map(({ path }) => path);

function toJson(
  { history, manifest, problems }: Opened,
  root: string,
  result: RestoreResult,
  { dryRun = false }: Options,
) {
  return {
    id: history.sessionStore.id,
    snapshot: manifest.number,
    savedAt: isoTime(manifest.savedAt),
    target: root,
    dryRun,
    restored: pathsOf(result.written),
    bytes: totalsOf(result.written).bytes,
    replaced: result.replaced,
    unchanged: result.identical.length,
    conflicts: omissionsJson(result.conflicts),
    failed: omissionsJson(result.failed),
    beforeForce: result.beforeForce,
    problems,
  };
}

function report({ history, manifest }: Opened, root: string, result: RestoreResult, { dryRun }: Options): void {
  const { files, bytes } = totalsOf(result.written);
  const replaced = new Set(result.replaced);
  for (const path of dryRun ? pathsOf(result.written) : replaced)
    print(`${dryRun ? `would ${replaced.has(path) ? 'replace' : 'restore'}` : 'replaced'} ${path}`);
  const there = result.identical.length > 0 ? `; ${result.identical.length} already there` : '';
  const source = `snapshot ${manifest.number} (saved ${formatAge(manifest.savedAt)})`;
  print(
    `${dryRun ? 'Would restore' : 'Restored'} ${count(files, 'file')} (${formatSize(bytes)}) from ${source}${there}`,
    `  in ${root}`,
  );
  const salvaged = result.written.filter((entry) => entry.salvaged).length;
  if (salvaged > 0)
    say(`${count(salvaged, 'file')} came from the transcript, without any later changes by shell commands.`);
  const [first] = result.replaced;
  if (result.beforeForce && first) {
    say(
      `What was replaced is in snapshot ${result.beforeForce}: cr snapshots cat ${shortId(history.sessionStore.id)} ${shownWord(first)} --at ${result.beforeForce}`,
    );
  }
}
