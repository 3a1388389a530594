import { EXIT, messageOf } from '../../../base/errors.ts';
import { count, shortId } from '../../../base/text.ts';
import { sum } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { savedSessionStores } from '../../../session/lookup.ts';
import { type Verdict, verify } from '../../../store/verify.ts';
import { resolveSession } from '../../arguments/session.ts';
import { print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

export async function verifyCommand(context: Context, options: { json?: boolean }, names: string[]): Promise<number> {
  const sessionStores =
    names.length > 0 ? names.map((name) => resolveSession(context, name)) : savedSessionStores(context);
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
  if (options.json) printJson({ ok: damaged === 0, sessions });
  else
    print(
      `Checked ${count(
        sum(sessions, ({ snapshots }) => snapshots),
        'snapshot',
      )} of ${count(sessions.length, 'session')}: ${damaged ? `${count(damaged, 'session')} damaged` : 'all intact'}`,
    );
  if (damaged === 0) return EXIT.done;
  say('`cr save --all` repairs what the live files still hold. `cr restore` returns all that is intact.');
  return EXIT.failed;
}
