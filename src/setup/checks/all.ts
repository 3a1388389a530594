import { logFile } from '../../base/log.ts';
import { checkRemote } from '../../remote/status.ts';
import type { Context } from '../../session/context.ts';
import { claudeFinding } from './claude.ts';
import { conversationFindings } from './conversations.ts';
import type { Finding } from './finding.ts';
import { hookFindings } from './hooks.ts';
import { sessionFindings } from './sessions.ts';
import { storeFindings } from './store.ts';
import { tempFindings } from './temp.ts';

export async function checkUp(context: Context): Promise<Finding[]> {
  return [
    await claudeFinding(),
    ...tempFindings(context),
    ...context.warnings.map((detail) => ({
      name: 'settings',
      detail,
      fix: `Correct that in ${context.configFile} or in your environment.`,
    })),
    ...storeFindings(context),
    ...conversationFindings(context),
    ...(context.config.remote ? [await remoteFinding(context)] : []),
    ...hookFindings(context),
    ...(await sessionFindings(context)),
    { name: 'log', detail: logFile() },
  ];
}

async function remoteFinding(context: Context): Promise<Finding> {
  const { ok, text, hints } = await checkRemote(context);
  return { name: 'remote', detail: text, fix: ok ? undefined : hints.join(' ') || 'See `cr setup remote --help`.' };
}
