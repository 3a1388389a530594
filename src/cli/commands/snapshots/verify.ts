import { EXIT, messageOf } from '../../../base/errors.ts';
import { sum } from '../../../base/lists.ts';
import { count, shortId } from '../../../base/text.ts';
import type { Context } from '../../../session/context.ts';
import { findSession, savedSessionStores } from '../../../session/lookup.ts';
import { type Verdict, verify } from '../../../store/verify.ts';
import { print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

export async function verifyCommand(context: Context, options: { json?: boolean }, names: string[]): Promise<number> {
  const sessionStores =
    names.length > 0 ? names.map((name) => findSession(context, name)) : savedSessionStores(context);
  const sessions: (Verdict & { id: string })[] = [];
  for (const sessionStore of sessionStores) {
    const id = shortId(sessionStore.id);
    const verdict = await verify(sessionStore, progress(`Checking ${id}`)).catch(
      (error): Verdict => ({ snapshots: 0, problems: [messageOf(error)], files: [] }),
    );
    sessions.push({ id: sessionStore.id, ...verdict });
    if (options.json) continue;
    for (const problem of verdict.problems) print(`${id}: ${problem}`);
    for (const { path, snapshots, reason } of verdict.files)
      print(`${id}: ${path} (snapshot ${snapshots.join(', ')}): ${reason}`);
  }
  const damaged = sessions.filter(({ problems, files }) => problems.length + files.length > 0).length;
  const snapshots = sum(sessions, (session) => session.snapshots);
  const outcome = damaged ? `${count(damaged, 'session')} damaged` : 'all intact';
  if (options.json) printJson({ ok: damaged === 0, sessions });
  else print(`Checked ${count(snapshots, 'snapshot')} of ${count(sessions.length, 'session')}: ${outcome}`);
  if (damaged === 0) return EXIT.done;
  say('`cr save --all` repairs what the live files still hold. `cr restore` returns all that is intact.');
  return EXIT.failed;
}
