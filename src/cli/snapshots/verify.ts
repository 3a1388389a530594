import { EXIT, messageOf } from '../../base/errors.ts';
import { count, shortId } from '../../base/text.ts';
import { sum } from '../../base/units.ts';
import { type Verdict, verify } from '../../store/verify.ts';
import type { Context } from '../../wrapper/context.ts';
import { print, printJson, say } from '../output.ts';
import { progress } from '../progress.ts';
import { resolveSession, savedVaults } from '../sessions.ts';

export async function verifyCommand(context: Context, options: { json?: boolean }, names: string[]): Promise<number> {
  const vaults = names.length > 0 ? names.map((name) => resolveSession(context, name)) : savedVaults(context);
  const sessions: (Verdict & { id: string })[] = [];
  for (const vault of vaults) {
    const id = shortId(vault.id);
    const verdict = await verify(vault, progress(`Checking ${id}`)).catch(
      (error): Verdict => ({ snapshots: 0, problems: [messageOf(error)], files: [] }),
    );
    sessions.push({ id: vault.id, ...verdict });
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
