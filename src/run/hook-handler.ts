import path from 'node:path';
import { claim, holderOf } from '../base/claim.ts';
import { argumentsOf, startOf } from '../base/processes.ts';
import { readArgs } from '../claude/args.ts';
import { type HookInput, hookOutput } from '../claude/hook-input.ts';
import { RUN_VARIABLE } from '../claude/hooks.ts';
import { liveSessions } from '../claude/pid-files.ts';
import { asOnDisk, type Context, liveFolderFor, loadContext, runsDirOf } from '../session/context.ts';
import { SessionStore } from '../store/session-store.ts';
import { updateCalm } from './calm.ts';
import { enterSession } from './enter-session.ts';
import { Run } from './journal.ts';

/** Claude waits for its hooks, so the files are back before the model is asked. Returns what to print. */
export async function handleHook(input: HookInput): Promise<string> {
  const { id, event } = input;
  const loaded = await loadContext();
  const claudePid = input.claudePid ?? liveSessions(loaded.configDir).find((live) => live.id === id)?.pid;
  if (!claudePid) throw new Error('the claude that ran it is unknown');
  const args = readArgs(argumentsOf(claudePid));
  const context: Context = { ...loaded, savesNothing: args.noPersistence && args.print };
  const run = runOf(context, claudePid);

  const visits = run.all('visit');
  // The hook's cwd follows the shell's `cd`, so it is the last resort.
  const { cwd = context.cwd } = input;
  const home =
    (input.home && asOnDisk(input.home)) ??
    visits.findLast((visit) => visit.id === id)?.home ??
    liveFolderFor(context, id, cwd);
  await enterSession(context, run, { id, home, cwd, source: 'hook', fork: input.isFork ? 'waiting' : undefined }, args);
  if (!context.savesNothing && holderOf(run.hostFile) === undefined)
    await (await import('./watcher.ts')).ensureHost(run);
  if (event === 'UserPromptSubmit') await healAll(context, run);

  return run.exclusively(async () => {
    const notes = run.untoldNotes(id);
    if (notes.length > 0) run.add('told', { id });
    const isSaved = new SessionStore(context.store, id).exists();
    updateCalm(run, isSaved ? { dir: home, lost: 0 } : undefined);
    if (notes.length === 0) return '';
    return hookOutput(
      event,
      notes.map((note) => note.forAgent).join('\n\n'),
      notes.map((note) => note.forUser).join('; '),
    );
  });
}

/** A wrapper's run belongs to the first claude that reports to it. Nested and background ones inherit its name, and get their own. */
function runOf(context: Context, claudePid: number): Run {
  const offered = process.env[RUN_VARIABLE];
  if (offered && path.dirname(offered) === runsDirOf(context)) {
    const run = new Run(offered);
    const isTaken =
      run.hasMailFromOtherThan(claudePid) ||
      run.all('visit').some(({ source, pid = claudePid }) => source === 'hook' || pid !== claudePid);
    if (holderOf(run.claudeFile) === claudePid) return run;
    if (holderOf(run.hostFile) && !isTaken && claim(run.claudeFile, claudePid)) return run;
  }
  const run = new Run(path.join(runsDirOf(context), `${claudePid}-${startOf(claudePid) ?? 'claude'}`));
  // A crash or a reboot left this one, and the pid has come round again.
  if (holderOf(run.claudeFile) === undefined && run.all('visit').length > 0) run.remove();
  claim(run.create().claudeFile, claudePid);
  return run;
}

async function healAll(context: Context, run: Run): Promise<void> {
  const ids = [...new Set(run.all('visit').map(({ id }) => id))].filter((id) =>
    new SessionStore(context.store, id).exists(),
  );
  for (const id of ids) await (await import('./checkpoints/heal.ts')).heal(context, run, id);
}
