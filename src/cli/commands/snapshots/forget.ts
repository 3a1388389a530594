import { CrError, EXIT, UsageError } from '../../../base/errors.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import {
  forgetFiles,
  forgetOnlyConversation,
  forgetSession,
  holdsAnyConversation,
  pathsOf,
  type Remains,
  savedVersions,
} from '../../../session/erase/forget.ts';
import { UnknownSessionError, withTitle } from '../../../session/lookup.ts';
import { isAttached } from '../../../store/entry.ts';
import { hasUnfinishedForget } from '../../../store/forget.ts';
import { storeOf } from '../../../store/session-store.ts';
import { coveredBy, namedPaths, noSuchPath } from '../../arguments/paths.ts';
import { rejectAnotherAgent, resolveTarget, resolveWholeSession, type Target } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, warn } from '../../output.ts';
import { confirm } from '../../prompts.ts';
import { eraseEverywhere, eraseThereToo, findSessionOnRemote } from '../../remote-steps.ts';

interface Options {
  conversation?: boolean;
  everywhere?: boolean;
  yes?: boolean;
  json?: boolean;
}

type Forgotten = Remains & { what: string; paths?: string[] };

export async function forget(context: Context, options: Options, name: string, typedPaths: string[]): Promise<number> {
  if (options.everywhere) return forgetEverywhere(context, options, name, typedPaths);
  const target = resolveTarget(context, name, typedPaths, { isErasing: true });
  const { sessionStore, paths: wanted } = target;
  rejectAnotherAgent(context, name, sessionStore);
  if (options.conversation && wanted.length > 0) throw new UsageError('give paths or --conversation, not both');
  const { id } = sessionStore;
  const hadConversation = holdsAnyConversation(sessionStore);
  const forgetting = wanted.length > 0 ? files : options.conversation ? conversation : wholeSession;
  const { what, paths, stillLive, copies, transcript } = await forgetting(context, target, options);
  const otherCopies = await eraseThereToo(context, [id], true);

  if (options.json)
    printJson({
      id,
      paths,
      conversation: hadConversation && wanted.length === 0,
      stillLive,
      copies,
      transcript,
      otherCopies,
    });
  else print(`Forgot ${what}`);
  const advice =
    wanted.length > 0
      ? ': delete or exclude it, or the next save stores it again'
      : ', and a save would store it again';
  for (const file of stillLive) warn(`${file} still exists${advice}`);
  for (const path of copies) warn(`${path} holds the same bytes, and is still saved`);
  if (transcript)
    warn(
      `claude's transcript still holds what the agent wrote, and \`cr snapshots salvage\` would bring it back: ${transcript}`,
    );
  if (hadConversation && wanted.length > 0)
    warn(`the saved conversation may quote it; \`cr snapshots forget ${shortId(id)} --conversation\` erases that`);
  if (otherCopies.length > 0 && wanted.length > 0)
    warn('newer work from a machine that still has it brings it back, so forget it there too');
  return exitCodeFor(copies);
}

async function forgetEverywhere(context: Context, options: Options, name: string, typedPaths: string[]) {
  if (options.conversation || typedPaths.length > 0)
    throw new UsageError('--everywhere takes a whole session', [
      "It removes other machines' copies whole, and those may hold newer work.",
    ]);
  if (!context.config.remote) throw new UsageError('--everywhere needs a remote', ['`cr setup remote` sets one.']);
  const sessionStore = storeOf(context, await idHereOrOnRemote(context, name));
  const { id } = sessionStore;
  rejectAnotherAgent(context, name, sessionStore);
  await confirm(`Erase session ${withTitle(sessionStore)} here, and every machine's copy on the remote?`, options.yes);
  const conversation = holdsAnyConversation(sessionStore);
  const { stillLive = [], transcript } = sessionStore.exists() ? forgetSession(context, sessionStore) : {};
  const erased = await eraseEverywhere(context, id);

  if (options.json) printJson({ id, conversation, stillLive, copies: [], transcript, otherCopies: [] });
  else print(`Forgot session ${shortId(id)} here${erased ? ' and on the remote' : ''}`);
  for (const file of stillLive) warn(`${file} still exists, and a save would store it again`);
  if (erased?.length) warn('a machine that still has it in its own store keeps it, so forget it there too');
  return erased ? EXIT.done : EXIT.incomplete;
}

async function idHereOrOnRemote(context: Context, name: string): Promise<string> {
  try {
    return resolveWholeSession(context, name, {}).id;
  } catch (error) {
    if (!(error instanceof UnknownSessionError)) throw error;
    return findSessionOnRemote(context, name);
  }
}

async function wholeSession(context: Context, { sessionStore }: Target, { yes }: Options): Promise<Forgotten> {
  const size = formatSize(sessionStore.storedBytes());
  const snapshots = count(sessionStore.numbers().snapshots.length, 'snapshot');
  const withConversation = holdsAnyConversation(sessionStore) ? ', conversation included' : '';
  await confirm(`Erase session ${withTitle(sessionStore)} and its ${snapshots} (${size})${withConversation}?`, yes);
  return { ...forgetSession(context, sessionStore), what: `session ${shortId(sessionStore.id)} (${size})` };
}

async function conversation(context: Context, { sessionStore }: Target, { yes }: Options): Promise<Forgotten> {
  if (!holdsAnyConversation(sessionStore) && !hasUnfinishedForget(sessionStore))
    throw new CrError(`session ${shortId(sessionStore.id)} has no saved conversation`);
  await confirm(`Erase the saved conversation of ${withTitle(sessionStore)}, and keep its files?`, yes);
  const remains = await forgetOnlyConversation(context, sessionStore);
  return { ...remains, what: `the conversation of ${shortId(sessionStore.id)}`, paths: [] };
}

async function files(
  context: Context,
  { sessionStore, paths: typedPaths, exactnessOf }: Target,
  { yes }: Options,
): Promise<Forgotten> {
  const versions = await savedVersions(sessionStore);
  const inFolder = versions.filter(({ path }) => !isAttached(path));
  let named: string[] = [];
  for (const typed of typedPaths) {
    let matches = await namedPaths(inFolder, typed, exactnessOf(typed));
    if (matches.length === 0) matches = await namedPaths(versions, typed, exactnessOf(typed));
    // A run that was cut off may have removed the name and not yet the bytes.
    if (matches.length === 0 && !hasUnfinishedForget(sessionStore)) throw noSuchPath(sessionStore.id, typed);
    named = named.concat(matches);
  }
  const isForgotten = coveredBy(named);
  const paths = pathsOf(versions).filter(isForgotten);
  const what = paths.length > 1 ? count(paths.length, 'path') : (paths[0] ?? 'what an interrupted forget left');
  await confirm(`Erase ${what} from every snapshot of ${withTitle(sessionStore)}?`, yes);
  const remains = await forgetFiles(context, sessionStore, versions, isForgotten);
  return { ...remains, what: `${what} in every snapshot of ${shortId(sessionStore.id)}`, paths };
}
