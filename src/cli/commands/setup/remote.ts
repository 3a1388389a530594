import { EXIT, UsageError } from '../../../base/errors.ts';
import { count } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import { removeRemote, setRemote } from '../../../remote/configure.ts';
import { remoteOf } from '../../../remote/rclone/remote.ts';
import { describeLag, unpushedSessions } from '../../../remote/status.ts';
import type { Context } from '../../../session/context.ts';
import { storeBytes } from '../../../session/tidy-up.ts';
import { storeOf } from '../../../store/session-store.ts';
import { print, printJson, say, warn } from '../../output.ts';

interface Options {
  remove?: boolean;
  json?: boolean;
}

export async function remoteCommand(context: Context, options: Options, typed: string | undefined): Promise<number> {
  if (options.remove && typed !== undefined) throw new UsageError('give a remote or --remove, not both');
  if (typed?.trim() === '') throw new UsageError('the remote is empty', ['Give one such as s3crypt:cr, or a folder.']);
  if (typed) await set(context, options, typed.trim());
  else await (options.remove ? remove : show)(context, options);
  if ((typed || options.remove) && process.env.CR_REMOTE?.trim()) warn('CR_REMOTE is set, and wins over this setting');
  return EXIT.done;
}

async function set(context: Context, { json }: Options, typed: string): Promise<void> {
  const { remote, isEncrypted } = await setRemote(context, typed);
  if (json) return printJson({ remote: remote.name, encrypted: isEncrypted });
  const conversations = context.config.keepConversations === false ? '' : 'its whole conversation, ';
  print(
    `The remote is now ${remote.name}, which can be written and read.`,
    'Each saved session goes there: its files and their history,',
    `${conversations}its title, its paths and this machine's name.`,
    isEncrypted
      ? "It is encrypted, by rclone's crypt. Keep that password safe."
      : 'It is NOT encrypted. An rclone crypt remote would keep it from other readers.',
    '`cr snapshots --remote` lists what is there already.',
  );
  const unpushed = unpushedSessions(context, remote).map(({ id }) => storeOf(context, id));
  if (unpushed.length > 0)
    say(
      `${count(unpushed.length, 'session')} (${formatSize(storeBytes(unpushed))}) will go when the next run ends, or now with \`cr snapshots push\`.`,
    );
}

async function remove(context: Context, { json }: Options): Promise<void> {
  await removeRemote(context);
  if (json) printJson({ remote: undefined, encrypted: undefined });
  else print('No remote is set now. Whatever was pushed is still there.');
}

async function show(context: Context, { json }: Options): Promise<void> {
  const remote = remoteOf(context);
  const { isEncrypted } = await remote.open();
  if (json) return printJson({ remote: remote.name, encrypted: isEncrypted });
  print(`${remote.name} (${isEncrypted ? '' : 'not '}encrypted)`);
  const lag = describeLag(context);
  if (lag) say(lag);
}
