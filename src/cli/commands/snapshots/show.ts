import fs from 'node:fs';
import { isSamePlace } from '../../../base/places.ts';
import { count, shortId, shownWord } from '../../../base/text.ts';
import { formatAge, formatSize, localTime } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import { setAsideIn } from '../../../remote/records.ts';
import type { Context } from '../../../session/context.ts';
import { readFailures } from '../../../session/failures.ts';
import { describeSaved, findSession } from '../../../session/lookup.ts';
import { outcomeOf, type RunState, signalIn, statusIn } from '../../../session/return/run-state.ts';
import { lastWords } from '../../../session/return/transcript.ts';
import { liveFolder, type Status, statusReader } from '../../../session/status.ts';
import { cutEnd } from '../../../session/titles.ts';
import { type OutlineItem, outline } from '../../../snapshot/browse/outline.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, omissionsJson, print, printBeside, printJson } from '../../output.ts';
import { launchIn, warnOfOmittedFlags } from '../../resume-command.ts';
import { sessionJson, warnOfFailure, warnOfFaults } from './list.ts';

const MOST_FILES = 20;
const MOST_LINES = 10;
const LONGEST_LINE = 400;

const CONVERSATIONS = {
  live: 'claude still has it',
  saved: 'only cr has it; a resume brings it back',
  none: 'none',
};

export async function show(context: Context, options: { json?: boolean }, name: string): Promise<number> {
  const sessionStore = findSession(context, name, { latestBy: 'any' });
  const { id } = sessionStore;
  const { manifest, tree, problems } = await openSnapshot(sessionStore);
  const session = { ...describeSaved(sessionStore), ...(await statusReader(context)(id, manifest)), problems };
  const { title, state, conversation, live, unsaved } = session;
  const { project } = metadataOf(manifest);
  const { reply, error, ...last } = conversation === 'none' ? {} : await lastWords(context, id);
  const doing = outcomeOf(session) === 'ended' ? undefined : last.doing && oneLine(last.doing);
  const unread = state === 'running' ? [] : (manifest.pending ?? []);
  const leftOut = [
    ...manifest.skipped,
    ...unread.map((path) => ({ path, reason: 'its newest changes had not been read yet' })),
  ];
  const top = outline(tree, MOST_FILES);
  const resume = resumeCommand(id, conversation, launchIn(manifest).flags);
  const failures = readFailures(context);

  if (options.json)
    printJson({
      ...sessionJson(context, session, failures),
      skipped: omissionsJson(leftOut),
      lastReply: reply,
      lastError: error,
      doing,
      top,
      resume,
    });
  else {
    const { number, savedAt, files, bytes } = manifest;
    const facts = {
      Session: id,
      Title: title,
      Project: project,
      State: describeState(session),
      'Last error': error && oneLine(error),
      [state === 'running' ? 'It is' : 'It was']: doing,
      'Last save': `${localTime(savedAt)} (${formatAge(savedAt)}), snapshot ${number}`,
      Folder: live && `${live}: ${liveFolder(context, id, manifest)}`,
      Conversation: CONVERSATIONS[conversation],
    };
    for (const [label, value] of Object.entries(facts)) if (value) printBeside(label.padEnd(14), value);
    const replyLines = reply?.split(/\r?\n/).map((line) => cutEnd(line.replaceAll('\t', '  '), LONGEST_LINE));
    printSection('Last reply', replyLines ?? [], { isProse: true });
    printSection(`Saved: ${count(files, 'file')}, ${formatSize(bytes)}`, top.map(lineOf), { most: MOST_FILES });
    const reasons = leftOut.map(({ path, reason }) => `${path}: ${reason}`);
    printSection('Left out of the last save', reasons, { isProse: true });
    printSection(`Not saved yet; \`cr save ${shortId(id)}\` saves them`, unsaved);
    const theirs = setAsideIn(sessionStore);
    if (theirs)
      printSection('Another machine has other work on it. To copy that out, or switch to it', [
        `cr restore ${shortId(id)} --at ${theirs} --to DIR`,
        `cr snapshots pull ${shortId(id)} --force`,
      ]);
    const isElsewhere = project && !isSamePlace(project, context.cwd) && fs.existsSync(project);
    printSection(headingFor(session), [...(isElsewhere ? [`cd ${shownWord(project)}`] : []), resume]);
  }
  warnOfOmittedFlags(id, manifest);
  // What was left out has a section of its own.
  warnOfFaults(context, { ...session, problems: [], manifest: undefined });
  const failure = failures.get(id);
  if (failure) warnOfFailure(id, failure, manifest.savedAt);
  return exitCodeFor(problems);
}

function describeState(run: RunState): string {
  const [outcome, signal] = [outcomeOf(run), signalIn(run.exit)];
  if (outcome === 'failed') return `failed: claude exited with status ${statusIn(run.exit)}`;
  if (signal) return `cut off by ${signal}`;
  if (outcome === 'cut-off') return 'cut off with no signal seen, as by a power cut or a crash';
  return outcome ?? 'unknown: cr did not see its last run';
}

const oneLine = (text: string): string => cutEnd(text.replace(/\s+/g, ' '), LONGEST_LINE);

const resumeCommand = (id: string, conversation: Status['conversation'], flags: string[]): string =>
  ['cr', ...flags, conversation === 'none' ? '--session-id' : '--resume', id].map((word) => shownWord(word)).join(' ');

function headingFor({ state, conversation }: Status): string {
  if (conversation === 'none') return 'To start a new conversation with these files';
  return state === 'running' ? 'To resume it, once it has ended' : 'To resume it';
}

const lineOf = ({ path, type, files, bytes }: OutlineItem): string =>
  `${(type === 'link' ? 'link' : formatSize(bytes)).padStart(8)}  ${path}${type === 'dir' ? `/ (${count(files, 'file')})` : ''}`;

/** Only prose is wrapped, since a path or a command must stay fit to be copied. */
function printSection(heading: string, lines: string[], { most = MOST_LINES, isProse = false } = {}): void {
  if (lines.length === 0) return;
  print('', heading);
  for (const line of lines.slice(0, most)) {
    if (isProse) printBeside('  ', line);
    else print(`  ${line}`);
  }
  if (lines.length > most) print(`  … and ${lines.length - most} more`);
}
