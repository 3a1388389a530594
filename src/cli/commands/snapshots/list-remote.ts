import { shortId } from '../../../base/text.ts';
import { formatAge, formatSize, isoTime } from '../../../base/units.ts';
import { sameSlug, slugOf } from '../../../claude/paths.ts';
import { listRemote, type RemoteSession } from '../../../remote/catalog.ts';
import type { Context } from '../../../session/context.ts';
import type { SessionFilter } from '../../../session/lookup.ts';
import { exitCodeFor, printJson, say, warn } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'ID' },
  { title: 'TITLE', cut: 'title' },
  { title: 'PROJECT', cut: 'path', needsColumns: 100 },
  { title: 'MACHINE', cut: 'end' },
  { title: 'SAVED', alignRight: true },
  { title: 'SIZE', alignRight: true },
  { title: 'HERE', colour: (here) => (here === 'same' ? 'green' : 'yellow') },
];

export async function listOnRemote(
  context: Context,
  { slug, since = 0 }: SessionFilter,
  json?: boolean,
): Promise<number> {
  const problems: string[] = [];
  const all = await listRemote(context, problems);
  const sessions = all.filter(
    ({ project = '', savedAt }) => savedAt >= since && (!slug || sameSlug(slugOf(project), slug)),
  );
  if (json) printJson({ sessions: sessions.map(toJson), problems });
  else if (sessions.length > 0) await printTable(COLUMNS, sessions.map(cellsOf));
  else if (all.length > 0) say('No session on the remote matches. Plain `cr snapshots --remote` lists them all.');
  else say('The remote has no sessions yet. `cr snapshots push --all` sends those that are saved here.');
  for (const problem of problems) warn(problem);
  return exitCodeFor(problems);
}

function toJson({ id, title, project, savedAt, files, bytes, conversation, machine, machines, here }: RemoteSession) {
  const saved = conversation ? 'saved' : 'none';
  return { id, title, project, savedAt: isoTime(savedAt), files, bytes, conversation: saved, machine, machines, here };
}

function cellsOf({ id, title = '(untitled)', project = '', machine, savedAt, bytes, here }: RemoteSession): string[] {
  return [shortId(id), title, project, machine, formatAge(savedAt), formatSize(bytes), here];
}
