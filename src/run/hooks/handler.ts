import path from 'node:path';
import { claim, holderOf } from '../../base/claim.ts';
import { CrError, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { argumentsOf, startOf } from '../../base/processes.ts';
import { readArgs } from '../../claude/args.ts';
import { type HookInput, hookOutput, redirectedRead, type SessionEvent } from '../../claude/hook-input.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { asOnDisk } from '../../claude/temp-folders.ts';
import { type Context, liveFolderFor, loadContext, runsDirOf } from '../../session/context.ts';
import { takeTurn } from '../../session/running.ts';
import { heal } from '../checkpoints/heal.ts';
import { enterSession } from '../enter-session.ts';
import { RUN_VARIABLE, Run, type Visit } from '../journal.ts';
import { startWatcher } from '../start-watcher.ts';

/** Claude waits for its hooks, so the files are back before the model is asked. Returns what to print. */
export async function handleHook(input: HookInput): Promise<string> {
  if (input.event === 'PreToolUse') return redirectedRead(input.toolInput);
  const context = await loadContext();
  const claudePid = input.claudePid ?? liveSessions(context.configDir).find(({ id }) => id === input.id)?.pid;
  if (!claudePid) throw new CrError('the claude that ran it is unknown');
  const run = runOf(context, claudePid);
  const { visits } = run.read();
  const visit = visitOf(context, input, visits);

  const last = visits.at(-1);
  const isKnown =
    last?.id === visit.id && last.folder === visit.folder && last.source === 'hook' && last.fork !== 'waiting';
  if (!isKnown || holderOf(run.hostFile) === undefined) {
    const args = readArgs(argumentsOf(claudePid));
    context.savesNothing = args.noPersistence && args.print;
    await enterSession(context, run, visit, args);
    if (!context.savesNothing && holderOf(run.hostFile) === undefined) await startWatcher(context, run);
  }
  if (input.event === 'UserPromptSubmit') await healAll(context, run);
  return deliverNotes(context, run, input);
}

/** A wrapper's run belongs to the first claude that reports to it. Nested and background ones inherit its name, and get their own. */
function runOf(context: Context, claudePid: number): Run {
  const offered = process.env[RUN_VARIABLE];
  if (offered && path.dirname(offered) === runsDirOf(context)) {
    const run = new Run(offered);
    if (holderOf(run.claudeFile) === claudePid) return run;
    const isTaken = run.read().visits.some(({ source, pid = claudePid }) => source === 'hook' || pid !== claudePid);
    if (holderOf(run.hostFile) && !isTaken && claim(run.claudeFile, claudePid)) return run;
    // This claude's other hook may have claimed it just now.
    if (holderOf(run.claudeFile) === claudePid) return run;
  }
  const run = new Run(path.join(runsDirOf(context), `${claudePid}-${startOf(claudePid) ?? 'claude'}`));
  // A crash or a reboot left this one, and the pid has come round again.
  if (holderOf(run.claudeFile) === undefined && run.read().visits.length > 0) run.remove();
  claim(run.create().claudeFile, claudePid);
  return run;
}

function visitOf(context: Context, { id, folder, isFork, cwd = context.cwd }: SessionEvent, visits: Visit[]): Visit {
  return {
    id,
    // The hook's cwd follows the shell's `cd`, so it is the last resort.
    folder:
      (folder && asOnDisk(folder)) ??
      visits.findLast((visit) => visit.id === id)?.folder ??
      liveFolderFor(context, id, cwd),
    cwd,
    source: 'hook',
    configDir: context.configDir,
    fork: isFork ? 'waiting' : undefined,
  };
}

async function healAll(context: Context, run: Run): Promise<void> {
  const { visits } = run.read();
  const ids = new Set(visits.flatMap(({ id, ancestors = [] }) => [id, ...ancestors]));
  for (const id of ids) {
    const folders = visits.filter((visit) => visit.id === id).map(({ folder }) => folder);
    await heal(context, run, id, folders).catch((error) => log(`healing ${id} failed: ${messageOf(error)}`));
  }
}

async function deliverNotes(context: Context, run: Run, { id, event }: SessionEvent): Promise<string> {
  const untold = () => run.read().untold.filter((note) => note.id === id);
  if (untold().length === 0) return '';
  return takeTurn(context, run.name, async () => {
    const notes = untold();
    if (notes.length === 0) return '';
    run.add('told', { id });
    const joined = (part: 'forAgent' | 'forUser', between: string): string =>
      [...new Set(notes.map((note) => note[part]))].filter(Boolean).join(between);
    return hookOutput(event, joined('forAgent', '\n\n'), joined('forUser', '; '));
  });
}
