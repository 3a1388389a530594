import { isSerious } from '../../base/errors.ts';
import { count } from '../../base/text.ts';
import { formatSize } from '../../base/units.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { installedHooks } from '../hooks/command.ts';
import { type Hosting, statusOf } from './hosting.ts';
import type { SessionWorker } from './session-worker.ts';

/** Says what was saved, and how to go on. */
export function printExitLine(hosting: Hosting, workers: SessionWorker[]): void {
  const { notifier } = hosting;
  const filesOnly = resumedInVain(hosting, workers);
  if (filesOnly)
    notifier.print('remark', `only the files of that session are left; ${startAfresh(filesOnly)} with them`);
  else for (const line of exitLine(hosting, workers)) notifier.print('news', line);
}

/** The session that claude was asked to resume and could not, if its files are saved. */
function resumedInVain({ context, run, args, ending }: Hosting, workers: SessionWorker[]): string | undefined {
  const named = run.read().visits.find(({ source }) => source === 'arguments');
  if (!named || !statusOf(ending) || !args.resume) return undefined;
  const hasFiles = workers.some(({ id, manifest }) => id === named.id && manifest?.files);
  return hasFiles && !findTranscript(context.configDir, named.id) ? named.id : undefined;
}

const startAfresh = (id: string): string => `\`cr --session-id ${id}\` starts a new conversation`;

function exitLine({ context, run, briefing }: Hosting, workers: SessionWorker[]): string[] {
  if (!briefing) return [];
  const { visits } = run.read();
  const saved = workers.filter(({ result }) => result?.manifest?.files);
  // Another agent's folder may be among those saved, so an id is offered only if it is known or the only one.
  const ours =
    saved.find(({ id }) => visits.some((visit) => visit.id === id)) ??
    (visits.length === 0 && saved.length === 1 ? saved[0] : undefined);
  if (!ours?.manifest)
    return saved.length > 0 && visits.length === 0 ? [`saved ${count(saved.length, 'session')}; see cr snapshots`] : [];

  const { files, bytes } = ours.manifest;
  const missing = ours.result?.skipped.filter(isSerious).length;
  const hasConversation = findTranscript(context.configDir, ours.id) !== undefined;
  const what = `saved ${count(files, 'file')} (${formatSize(bytes)})${missing ? `, ${missing} left out` : ''}`;
  // Unless claude itself has reported the session, its conversation may lie where cr does not look.
  const isLost = !hasConversation && visits.some(({ id, source }) => id === ours.id && source !== 'arguments');
  if (isLost) return [`${what}; ${startAfresh(ours.id)} there`];
  // Claude has just printed a hint of its own, which starts with `claude --resume`.
  const isHintWrong = hasConversation && !briefing.isAliased && installedHooks(context).length === 0;
  return [`${what}; ${isHintWrong ? 'plain claude restores nothing, so resume with ' : ''}cr --resume ${ours.id}`];
}
