import os from 'node:os';
import packageJson from '../../../package.json' with { type: 'json' };
import { logFile } from '../../base/log.ts';
import type { Context } from '../../session/context.ts';
import { claudeFinding } from './claude.ts';
import { conversationFindings } from './conversations.ts';
import type { Finding } from './finding.ts';
import { hookFindings } from './hooks.ts';
import { remoteFinding } from './remote.ts';
import { sessionFindings } from './sessions.ts';
import { storeFindings } from './store.ts';
import { tempFindings } from './temp.ts';

const systemName = (): string => `${os.type()} ${os.release()} (${process.arch})`;

export async function checkUp(context: Context): Promise<Finding[]> {
  return [
    { name: 'cr', detail: `${packageJson.version}, on Node ${process.versions.node}, ${systemName()}` },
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
