import { CrError, messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/units.ts';
import { remoteOf } from '../../remote/rclone/remote.ts';
import { describeFailure, describeLag } from '../../remote/status.ts';
import type { Context } from '../../session/context.ts';
import type { Finding } from './finding.ts';

const PATIENCE = { silence: 15 * SECOND };

export async function remoteFinding(context: Context): Promise<Finding> {
  const name = 'remote';
  const remote = remoteOf(context, undefined, PATIENCE);
  try {
    const { isEncrypted } = await remote.open();
    await remote.folders('');
    const lag = describeLag(context);
    const detail = `${remote.name} can be reached, and is ${isEncrypted ? '' : 'not '}encrypted. ${lag ?? 'It is up to date.'}`;
    return { name, detail, fix: lag && describeFailure(context, remote) && '`cr snapshots push` tries again.' };
  } catch (error) {
    const hint = (error instanceof CrError && error.hints.join(' ')) || 'See `cr setup remote --help`.';
    const lag = describeLag(context, 'run `cr snapshots push` once it works');
    return { name, detail: messageOf(error), fix: lag ? `${hint} ${lag}` : hint };
  }
}
