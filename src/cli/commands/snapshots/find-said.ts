import { messageOf } from '../../../base/errors.ts';
import { shortId } from '../../../base/text.ts';
import { formatAge, isoTime } from '../../../base/units.ts';
import { metadataOf, readMetadata } from '../../../claude/metadata.ts';
import { transcriptFolderName } from '../../../claude/paths.ts';
import { findTranscript, listTranscripts, withTranscriptsListed } from '../../../claude/transcripts.ts';
import type { Context } from '../../../session/context.ts';
import { passes, type SessionFilter, savedSessions } from '../../../session/lookup.ts';
import { firstMention, type Mention, mentionTest } from '../../../session/return/search.ts';
import { cutEnd } from '../../../session/titles.ts';
import type { Manifest } from '../../../store/manifest.ts';
import { sessionFilter } from '../../arguments/session.ts';
import { exitCodeFor, print, printBeside, printJson, say, warn } from '../../output.ts';
import { resumeLine, warnOfOmittedFlags } from '../../resume-command.ts';

interface Options {
  ignoreCase?: boolean;
  project?: string;
  json?: boolean;
}

interface Searched {
  id: string;
  /** When it was last used. */
  time: number;
  manifest?: Manifest;
}

type Hit = ReturnType<typeof hitOf>;

const TITLE_WIDTH = 50;

/** `find --conversations`: one hit for each session, the newest first, printed as it is found. */
export async function findSaid(context: Context, text: string, options: Options): Promise<number> {
  const { ignoreCase, json } = options;
  const test = mentionTest(text, ignoreCase);
  const filter = sessionFilter(options);
  const hits: Hit[] = [];
  const warnings: string[] = [];
  await withTranscriptsListed(context.configDir, async () => {
    for (const session of sessionsToSearch(context, filter)) {
      const problems: string[] = [];
      const mention = await firstMention(context, session.id, test, problems).catch(
        (error) => void problems.push(`its conversation was not searched to the end: ${messageOf(error)}`),
      );
      warnings.push(...problems.map((problem) => `${shortId(session.id)}: ${problem}`));
      if (!mention) continue;
      const hit = hitOf(context, session, mention);
      if (!json) printHit(hit, mention.time ?? session.time, hits.length === 0);
      warnOfOmittedFlags(session.id, session.manifest);
      hits.push(hit);
    }
  });
  for (const warning of warnings) warn(warning);
  if (json) printJson({ hits });
  else if (hits.length === 0)
    say(`No prompt or reply has that text.${ignoreCase ? '' : ' Add -i to match it in any letter case.'}`);
  return exitCodeFor(warnings);
}

/** Those in the store, and those that only claude has. */
function sessionsToSearch(context: Context, filter: SessionFilter): Searched[] {
  const sessions = new Map<string, Searched>();
  const folders = filter.slug ? [transcriptFolderName(context.env, filter.slug)] : undefined;
  for (const { id, mtime } of listTranscripts(context.configDir, folders).reverse())
    sessions.set(id, { id, time: mtime });
  for (const session of savedSessions(context)) {
    const { id, manifest } = session;
    const time = sessions.get(id)?.time ?? metadataOf(manifest).transcriptTime ?? session.time;
    if (sessions.has(id) || passes(session, filter)) sessions.set(id, { id, time, manifest });
  }
  return [...sessions.values()].sort((a, b) => b.time - a.time);
}

function hitOf(context: Context, { id, manifest }: Searched, { by, line, time }: Mention) {
  const live = findTranscript(context.configDir, id);
  const { title, project } = readMetadata(live, id, metadataOf(manifest));
  const command = resumeLine(context, id, manifest, project);
  return { id, title, project, conversation: live ? 'live' : 'saved', by, time: time && isoTime(time), line, command };
}

function printHit({ id, title = '(untitled)', by, line, command }: Hit, time: number, isFirst: boolean): void {
  print(...(isFirst ? [] : ['']), `${shortId(id)}  ${formatAge(time)}  ${cutEnd(title, TITLE_WIDTH)}`);
  printBeside(by === 'user' ? '  you: ' : '  claude: ', line);
  print(`  ${command}`);
}
