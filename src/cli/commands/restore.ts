import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, UsageError } from '../../base/errors.ts';
import { realPath } from '../../base/files.ts';
import { count, shortId } from '../../base/text.ts';
import { formatAge, formatSize, isoTime } from '../../base/units.ts';
import { salvageHint } from '../../run/notes.ts';
import type { Context } from '../../session/context.ts';
import { wasPutBack } from '../../session/conversation/restore.ts';
import { defaultFolder } from '../../session/known-folders.ts';
import { findSession, savedSessions, UnknownSessionError, unsavedSessions } from '../../session/lookup.ts';
import type { RestoreReport } from '../../session/restore/report.ts';
import { countSalvageable, restoreSession } from '../../session/restore/restore.ts';
import type { Entry } from '../../store/entry.ts';
import { type Manifest, readManifests } from '../../store/manifest.ts';
import { selectEntries } from '../arguments/paths.ts';
import {
  rejectAllWithNames,
  rejectAnotherAgent,
  rejectFlags,
  resolveTarget,
  type Target,
} from '../arguments/session.ts';
import { type Opened, openSnapshot } from '../arguments/snapshot.ts';
import { omissionsJson, print, printJson, say } from '../output.ts';
import { progress } from '../progress.ts';
import { canAsk, pickSession } from '../prompts.ts';
import { pullFirst } from '../remote-steps.ts';
import { nameFaults, pointToOlderVersions, sayWhereReplacedIs } from '../restore-report.ts';
import { restoreOnlyConversation, sayWhereTranscriptIs } from './restore-conversation.ts';

interface Options {
  all?: boolean;
  project?: string;
  since?: string;
  state?: string;
  conversation?: boolean;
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
  checkFlags(options, name);
  if (options.all) return (await import('./restore-all.ts')).restoreAll(context, options);
  const { at, to, force, dryRun } = options;
  const typed = name ?? (await ask(context));
  if (!dryRun && at === undefined) await pullFirst(context, typed, { ignoresLive: force && !to });
  const { sessionStore, paths, exactnessOf } = await targetOf(context, typed, typedPaths, options);
  if (force && !to) rejectAnotherAgent(context, typed, sessionStore);
  if (options.conversation && paths.length > 0) throw new UsageError('give paths or --conversation, not both');
  if (options.conversation) return restoreOnlyConversation(context, sessionStore, options);
  const { id } = sessionStore;
  const opened = await openSnapshot(sessionStore, at);
  const chosen = paths.length > 0 ? await selectEntries(opened, paths, exactnessOf) : undefined;
  const folder = to ? realPath(path.resolve(to)) : defaultFolder(context, id, opened.manifest);
  const report = await restoreSession(context, id, folder, {
    snapshot: chosen || at !== undefined ? { ...opened, chosen } : undefined,
    history: opened.history,
    withConversation: true,
    isCopy: to !== undefined,
    force,
    dryRun,
    onProgress: progress('Restoring'),
  });
  report.problems = [...new Set([...opened.problems, ...report.problems])];

  const manifest = report.manifest ?? opened.manifest;
  if (options.json) printJson(toJson(id, manifest, folder, report, options));
  else describe(id, manifest, folder, report, options);
  if (!chosen && manifest.files === 0) pointToFiles(opened);
  if (at === undefined && !to) await pointToOlderVersions(opened, report, chosen);
  if (report.salvageable > 0) say(`cr: ${salvageHint(id, report.salvageable)}`);
  const exitCode = nameFaults(report, id, '', `kept the ${to ? 'existing' : 'live'} file`);
  if (report.kept.length > 0 && !force)
    say(`  --force replaces such files, after saving them.${to ? '' : ' --to DIR restores beside them.'}`);
  return exitCode;
}

function checkFlags(options: Options, name: string | undefined): void {
  rejectAllWithNames(options.all, name === undefined ? [] : [name]);
  if (options.all)
    rejectFlags(options, ['--at', '--to', '--force', '--conversation'], 'needs one session, and cannot go with --all');
  else rejectFlags(options, ['--project', '--since', '--state'], 'goes with --all');
  if (options.conversation)
    rejectFlags(options, ['--to'], 'cannot go with --conversation, which has a place of its own');
  const { to } = options;
  if (to === '') throw new UsageError('--to needs a folder');
  if (to && bestEffort(() => !fs.statSync(to).isDirectory()))
    throw new UsageError(`--to needs a folder, and ${to} is a file`, ['`cr snapshots cp` copies one file.']);
}

async function ask(context: Context): Promise<string> {
  if (!canAsk())
    throw new UsageError('which session? There is no terminal on which to pick one', [
      'Run `cr restore latest` or `cr restore --all`, or give an id from `cr snapshots`.',
    ]);
  const sessions = savedSessions(context).filter(({ manifest }) => manifest);
  return sessions.length > 0 ? pickSession(sessions) : 'latest';
}

async function targetOf(context: Context, name: string, paths: string[], { force }: Options): Promise<Target> {
  try {
    return resolveTarget(context, name, paths, { isErasing: force });
  } catch (error) {
    if (!(error instanceof UnknownSessionError)) throw error;
    const id = bestEffort(() => findSession(context, name, { unsaved: unsavedSessions(context) }).id);
    const files = id ? await countSalvageable(context, id) : 0;
    throw id && files > 0 ? new CrError(salvageHint(id, files)) : error;
  }
}

const pathsOf = (entries: Entry[]): string[] => entries.filter(({ type }) => type !== 'dir').map((entry) => entry.path);

function toJson(id: string, manifest: Manifest, folder: string, report: RestoreReport, { dryRun = false }: Options) {
  return {
    id,
    snapshot: manifest.number,
    savedAt: isoTime(manifest.savedAt),
    target: folder,
    dryRun,
    restored: pathsOf(report.written),
    bytes: report.bytes,
    replaced: report.replaced,
    removed: report.removed,
    unchanged: report.unchanged,
    left: report.left,
    dated: report.dated.map(({ path, kind, time, spare }) => ({ path, kind, time: isoTime(time), spare })),
    conversation: report.conversation?.transcript,
    conflicts: omissionsJson(report.kept),
    failed: omissionsJson([...report.failed, ...(report.conversation?.failed ?? [])]),
    beforeForce: report.beforeForce,
    problems: report.problems,
    skipped: omissionsJson(report.unsaved),
  };
}

function describe(
  id: string,
  manifest: Manifest,
  folder: string,
  report: RestoreReport,
  { dryRun, to }: Options,
): void {
  const { files, bytes, unchanged, left, removed, conversation } = report;
  const replaced = new Set(report.replaced);
  for (const file of dryRun ? pathsOf(report.written) : replaced)
    print(`${dryRun ? `would ${replaced.has(file) ? 'replace' : 'restore'}` : 'replaced'} ${file}`);
  for (const file of removed) print(`${dryRun ? 'would remove' : 'removed'} ${file}`);
  const verb = dryRun ? 'Would restore' : 'Restored';
  const source = `snapshot ${manifest.number} (saved ${formatAge(manifest.savedAt)})`;
  const there = unchanged > 0 ? `; ${unchanged} already there` : '';
  print(`${verb} ${count(files, 'file')} (${formatSize(bytes)}) from ${source}${there}`, `  in ${folder}`);
  if (conversation && wasPutBack(conversation)) print(`${verb} the conversation too: cr --resume ${id}`);
  if (left > 0) print(`Left alone: ${count(left, 'live file')} that this snapshot does not have`);

  const salvaged = report.written.filter((entry) => entry.salvaged).length;
  if (salvaged > 0)
    say(`${count(salvaged, 'file')} came from the transcript, without any later changes by shell commands.`);
  sayWhereReplacedIs(id, report.replaced.concat(removed), report.beforeForce);
  if (conversation) sayWhereTranscriptIs(id, conversation);
  if (to && files === 1 && path.extname(to))
    say('--to names a folder. `cr snapshots cp` copies a file to a name of its own.');
}

function pointToFiles({ history: { sessionStore }, manifest }: Opened): void {
  const other = readManifests(sessionStore).find(({ files }) => files > 0);
  if (other)
    say(
      `Snapshot ${manifest.number} has no files. Snapshot ${other.number} has ${count(other.files, 'file')}:`,
      `  cr restore ${shortId(sessionStore.id)} --at ${other.number}`,
    );
}
