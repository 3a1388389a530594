import { bestEffort, EXIT } from '../../../base/errors.ts';
import { lstatIfPresent } from '../../../base/files.ts';
import { onDisk } from '../../../base/names.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import { findLiveFolders } from '../../../claude/folders.ts';
import { replay } from '../../../claude/replay.ts';
import { findTranscript } from '../../../claude/transcripts.ts';
import type { Context } from '../../../session/context.ts';
import { clearFailure } from '../../../session/failures.ts';
import { withTitle } from '../../../session/lookup.ts';
import type { Entry } from '../../../store/entry.ts';
import { forgetPaths } from '../../../store/forget.ts';
import { History } from '../../../store/history.ts';
import { readManifests } from '../../../store/manifest.ts';
import type { SessionStore } from '../../../store/session-store.ts';
import { matching, noSuchPath, withPastedPath } from '../../arguments/paths.ts';
import { resolveSession } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, warn } from '../../output.ts';
import { confirm } from '../../prompts.ts';

interface Options {
  yes?: boolean;
  json?: boolean;
}

export async function forget(context: Context, options: Options, name: string, typedPaths: string[]): Promise<number> {
  const sessionStore = resolveSession(context, name);
  const paths = withPastedPath(name, typedPaths);
  if (paths.length > 0) return forgetSome(context, options, sessionStore, paths);
  const size = formatSize(sessionStore.storedBytes());
  await confirm(
    `Erase session ${withTitle(sessionStore)} and its ${count(sessionStore.numbers().snapshots.length, 'snapshot')} (${size})?`,
    options.yes,
  );
  sessionStore.remove();
  clearFailure(context, sessionStore.id);
  const stillLive = findLiveFolders(context.roots, sessionStore.id);
  const transcript = transcriptHolding(context, sessionStore.id, () => true);
  if (options.json) printJson({ id: sessionStore.id, paths: undefined, stillLive, copies: [], transcript });
  else print(`Forgot session ${shortId(sessionStore.id)} (${size})`);
  for (const dir of stillLive) warn(`${dir} still exists, and a save would store it again`);
  if (transcript) warn(stillInTranscript(transcript));
  return EXIT.done;
}

async function forgetSome(
  context: Context,
  options: Options,
  sessionStore: SessionStore,
  typedPaths: string[],
): Promise<number> {
  let versions: Entry[] = [];
  for await (const { entries } of new History(sessionStore).allEntries(readManifests(sessionStore)))
    versions = versions.concat(entries);
  const paths = new Set<string>();
  for (const typed of typedPaths) {
    const found = await matching(versions, typed);
    if (found.length === 0) throw noSuchPath(sessionStore.id, typed);
    for (const { path } of found) paths.add(path);
  }
  const what = paths.size === 1 ? [...paths].join() : count(paths.size, 'path');
  await confirm(`Erase ${what} from every snapshot of ${withTitle(sessionStore)}?`, options.yes);
  await forgetPaths(sessionStore, (path) => paths.has(path));

  const chunks = new Set(versions.filter(({ path }) => paths.has(path)).flatMap((entry) => entry.chunks));
  const copies = [
    ...new Set(
      versions
        .filter((entry) => !paths.has(entry.path) && entry.chunks.some((id) => chunks.has(id)))
        .map(({ path }) => path),
    ),
  ];
  const stillLive = findLiveFolders(context.roots, sessionStore.id).flatMap((home) =>
    [...paths].map((path) => `${home}/${path}`).filter((file) => lstatIfPresent(onDisk(file))?.isFile()),
  );
  const transcript = transcriptHolding(context, sessionStore.id, (path) => paths.has(path));
  if (options.json) printJson({ id: sessionStore.id, paths: [...paths].sort(), stillLive, copies, transcript });
  else print(`Forgot ${what} in every snapshot of ${shortId(sessionStore.id)}`);
  for (const file of stillLive) warn(`${file} still exists: delete or exclude it, or the next save stores it again`);
  for (const path of copies) warn(`${path} holds the same bytes, and is still saved`);
  if (transcript) warn(stillInTranscript(transcript));
  return exitCodeFor(copies);
}

function transcriptHolding(context: Context, id: string, isForgotten: (path: string) => boolean): string | undefined {
  const transcript = findTranscript(context.configDir, id);
  return transcript && bestEffort(() => replay(transcript, id, isForgotten).files.size) ? transcript : undefined;
}

const stillInTranscript = (transcript: string): string =>
  `claude's transcript still holds what the agent wrote, and \`cr snapshots salvage\` would bring it back: ${transcript}`;
