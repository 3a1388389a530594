import { messageOf, UsageError } from '../../../base/errors.ts';
import { byPath, fold, parentOf } from '../../../base/names.ts';
import { shortId, shownWord } from '../../../base/text.ts';
import { formatAge, formatSize, isoTime } from '../../../base/units.ts';
import { isConversationPath } from '../../../claude/conversation.ts';
import type { Context } from '../../../session/context.ts';
import { passes, savedSessions } from '../../../session/lookup.ts';
import { textTest } from '../../../snapshot/browse/grep.ts';
import { type Hit, type NameTest, type Query, search } from '../../../snapshot/browse/search.ts';
import { isAttached, isSpare } from '../../../store/entry.ts';
import { storeOf } from '../../../store/session-store.ts';
import { globTest, isGlob } from '../../arguments/paths.ts';
import { sessionFilter } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, say, warn } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';
import { findSaid } from './find-said.ts';

const COLUMNS: Column[] = [
  { title: 'SESSION' },
  { title: 'TITLE', cut: 'title' },
  { title: 'VERSION' },
  { title: 'SIZE', alignRight: true },
  { title: 'AGE', alignRight: true },
  { title: 'PATH' },
];

type Result = Hit & { id: string; title: string | undefined };

export async function find(
  context: Context,
  options: { grep?: string; conversations?: boolean; ignoreCase?: boolean; project?: string; json?: boolean },
  pattern?: string,
): Promise<number> {
  if (options.conversations) {
    if (pattern !== undefined || !options.grep)
      throw new UsageError('--conversations takes --grep TEXT, and no name', [
        `For example: \`cr snapshots find --conversations --grep ${shownWord(options.grep || pattern || 'tariff')}\``,
      ]);
    return findSaid(context, options.grep, options);
  }
  if (!pattern?.trim() && !options.grep)
    throw new UsageError('give a name, a glob or --grep TEXT', ['For example: cr snapshots find verdicts']);
  const filter = sessionFilter(options);
  const query: Query = {
    name: await nameTest(pattern?.trim() ?? ''),
    text: options.grep ? textTest(options.grep, options.ignoreCase) : undefined,
    isHidden: isConversationPath,
  };
  const warnings: string[] = [];
  const hits: Result[] = [];
  for (const { id, title } of savedSessions(context).filter((session) => passes(session, filter))) {
    const problems: string[] = [];
    const matches = await search(storeOf(context, id), query, problems).catch(
      (error) => void problems.push(messageOf(error)),
    );
    // The sort is stable, so the versions of a path stay newest first.
    for (const hit of matches?.sort((a, b) => byPath(a.entry, b.entry)) ?? []) hits.push({ ...hit, id, title });
    for (const problem of new Set(problems)) warnings.push(`${shortId(id)}: ${problem}`);
  }
  for (const warning of warnings) warn(warning);
  const rankOf = ({ folder, entry }: Result): number => (folder !== undefined ? 2 : isSpare(entry) ? 1 : 0);
  hits.sort((a, b) => rankOf(a) - rankOf(b));

  if (options.json) printJson({ hits: hits.map(toJson) });
  else if (hits.length > 0) await report(hits);
  else {
    say('No saved file matches. `cr snapshots salvage --all` may rebuild it from a transcript.');
    const words = options.grep || pattern?.trim() || '';
    if (options.grep || !isGlob(words))
      say(`\`cr snapshots find --conversations --grep ${shownWord(words)}\` searches what was said.`);
  }
  return exitCodeFor(warnings);
}

/** A plain word matches part of a name, or of a path if it has a slash. Top folders such as `scratchpad` do not count. */
async function nameTest(pattern: string): Promise<NameTest> {
  const word = fold(pattern);
  const matchesGlob = isGlob(pattern) ? await globTest(pattern) : undefined;
  const isNamed = (path: string): boolean =>
    fold(word.includes('/') ? path : path.slice(path.lastIndexOf('/') + 1)).includes(word) ||
    (matchesGlob?.(path) ?? false);
  const namedPart = (path: string): string | undefined =>
    isNamed(path) ? path : parentOf(path).includes('/') ? namedPart(parentOf(path)) : undefined;
  // Inside brackets, or beside an alternative, letters need not occur as typed.
  const runs = /[[{(|\\]/.test(word) ? [] : (word.match(/[\w-]+/g) ?? []);
  return { namedPart, clue: runs.sort((a, b) => b.length - a.length)[0] ?? '' };
}

const pathWord = (path: string): string => shownWord(path.startsWith('-') ? `./${path}` : path);

/** A background job's files have no place in the temp folder, so they are copied here. */
const getCommand = (id: string, path: string): string =>
  isAttached(path)
    ? `cr snapshots cp ${shortId(id)} ${pathWord(path)} .`
    : `cr restore ${shortId(id)} ${pathWord(path)}`;

function commandFor({ id, entry, snapshot, state }: Result): string {
  const replaces = state === 'older' && !isSpare(entry) && !isAttached(entry.path);
  return `${getCommand(id, entry.path)}${state === 'current' ? '' : ` --at ${snapshot}`}${replaces ? ' --force' : ''}`;
}

function toJson(hit: Result) {
  const { id, title, entry, snapshot, state } = hit;
  return {
    id,
    title,
    path: entry.path,
    size: entry.size,
    modified: isoTime(entry.mtime / 1000),
    snapshot,
    state,
    salvaged: entry.salvaged ?? false,
    line: hit.line,
    command: commandFor(hit),
  };
}

async function report(hits: Result[]): Promise<void> {
  const rows = hits.map(({ id, title = '(untitled)', entry, snapshot, state }) => [
    shortId(id),
    title,
    state === 'current' ? (entry.salvaged ? 'salvaged' : state) : `${state} #${snapshot}`,
    formatSize(entry.size),
    formatAge(entry.mtime / 1000),
    entry.path,
  ]);
  await printTable(
    COLUMNS,
    rows,
    hits.map(({ line }) => line),
  );
  const [first, second] = hits as [Result, Result?];
  print(
    '',
    `To get ${second ? 'the first' : 'it'} back${isAttached(first.entry.path) ? '' : ' (add --to DIR for a copy elsewhere)'}:`,
    `  ${commandFor(first)}`,
  );
  if (first.folder) {
    print('Or its folder:', `  ${getCommand(first.id, first.folder)}`);
  } else if (second?.id === first.id && second.entry.path === first.entry.path) {
    print(
      `Or the version before it${isAttached(first.entry.path) ? '' : ' (--force saves the live file first)'}:`,
      `  ${commandFor({ ...second, state: 'older' })}`,
    );
  }
}
