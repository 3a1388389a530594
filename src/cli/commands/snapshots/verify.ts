import { EXIT, messageOf } from '../../../base/errors.ts';
import { sum } from '../../../base/lists.ts';
import { count, shortId } from '../../../base/text.ts';
import type { CopyVerdict } from '../../../remote/verify.ts';
import type { Context } from '../../../session/context.ts';
import { findSession, savedSessionStores } from '../../../session/lookup.ts';
import { type Verdict, verify } from '../../../store/verify.ts';
import { print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

interface Options {
  remote?: boolean;
  json?: boolean;
}

export async function verifyCommand(context: Context, options: Options, names: string[]): Promise<number> {
  const sessions: CopyVerdict[] = [];
  for await (const verdict of options.remote ? onRemote(context, names) : inStore(context, names)) {
    sessions.push(verdict);
    if (!options.json) printFaults(verdict);
  }
  const damaged = sessions.filter(({ problems, files }) => problems.length + files.length > 0).length;
  const snapshots = sum(sessions, (session) => session.snapshots);
  const [one, many] = options.remote ? ['copy', 'copies'] : ['session', 'sessions'];
  const counted = (number: number): string => `${number} ${number === 1 ? one : many}`;
  const outcome = damaged ? `${counted(damaged)} damaged` : 'all intact';
  if (options.json) printJson({ ok: damaged === 0, sessions });
  else print(`Checked ${count(snapshots, 'snapshot')} of ${counted(sessions.length)}: ${outcome}`);
  if (damaged === 0) return EXIT.done;
  say(
    options.remote
      ? "`cr snapshots push` now mends this machine's copies. For another's, run both commands there."
      : '`cr save --all` repairs what the live files still hold. `cr restore` returns all that is intact.',
  );
  return EXIT.failed;
}

async function* inStore(context: Context, names: string[]): AsyncGenerator<CopyVerdict> {
  const named = names.map((name) => findSession(context, name));
  for (const sessionStore of names.length > 0 ? named : savedSessionStores(context)) {
    const verdict = await verify(sessionStore, progress(`Checking ${shortId(sessionStore.id)}`)).catch(
      (error): Verdict => ({ snapshots: 0, problems: [messageOf(error)], files: [] }),
    );
    yield { id: sessionStore.id, ...verdict };
  }
}

async function* onRemote(context: Context, names: string[]): AsyncGenerator<CopyVerdict> {
  const { verifyRemote } = await import('../../../remote/verify.ts');
  yield* verifyRemote(context, names, (id) => progress(`Checking ${shortId(id)}`));
}

function printFaults({ id, machine, problems, files }: CopyVerdict): void {
  const label = machine ? `${shortId(id)} from ${machine}` : shortId(id);
  for (const problem of problems) print(`${label}: ${problem}`);
  for (const { path, snapshots, reason } of files)
    print(`${label}: ${path} (snapshot ${snapshots.join(', ')}): ${reason}`);
}
