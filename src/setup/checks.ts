import path from 'node:path';
import { bestEffort, CrError, messageOf } from '../base/errors.ts';
import { logFile } from '../base/log.ts';
import { roomIn } from '../base/space.ts';
import { count, shortId } from '../base/text.ts';
import { formatAge, formatSize, localTime, SECOND } from '../base/units.ts';
import { distrustOf, findAllLiveFolders } from '../claude/folders.ts';
import { hookCall } from '../claude/hooks.ts';
import { readMetadata } from '../claude/metadata.ts';
import { liveSessions } from '../claude/pid-files.ts';
import { findClaude } from '../claude/program.ts';
import { readSettings, userSettingsFile } from '../claude/settings.ts';
import { listTranscripts } from '../claude/transcripts.ts';
import { spawnProgram } from '../run/child.ts';
import { movedFolder } from '../run/exit-report.ts';
import { type Context, ownScript, storeObstacle } from '../session/context.ts';
import { readFailures } from '../session/failures.ts';
import { sizeWarning, storeBytes } from '../session/retention.ts';
import { watchedSessions } from '../session/running.ts';
import { classifyChanges } from '../snapshot/save/classify-changes.ts';
import { surveyFolders } from '../snapshot/save/survey.ts';
import { openNewest } from '../store/history.ts';
import { readHead } from '../store/manifest.ts';
import { allSessionStores, SessionStore } from '../store/session-store.ts';
import { cleanersOf } from './cleaners.ts';
import { ourCommands } from './settings-edit.ts';

export interface Finding {
  name: string;
  detail: string;
  /** Set for a problem. */
  fix?: string;
}

const RECENT_TRANSCRIPTS = 5;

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
    hooksFinding(context),
    ...(await sessionFindings(context)),
    { name: 'log', detail: logFile() },
  ];
}

async function claudeFinding(): Promise<Finding> {
  const name = 'claude';
  try {
    const program = findClaude(process.env, ownScript());
    const child = await spawnProgram(program, ['--version'], {
      stdio: ['ignore', 'pipe', 'ignore'],
      timeout: 10 * SECOND,
      killSignal: 'SIGKILL',
    });
    const version = await new Promise<string>((resolve, reject) => {
      child.on('error', reject).on('close', () => resolve(''));
      child.stdout?.once('data', (data) => resolve(String(data).split('\n')[0]?.trim() ?? ''));
    });
    return version
      ? { name, detail: `${program}, ${version}` }
      : { name, detail: `${program} does not report a version`, fix: 'Reinstall Claude Code.' };
  } catch (error) {
    return {
      name,
      detail: messageOf(error),
      fix: error instanceof CrError ? error.hints.join(' ') : 'Reinstall Claude Code.',
    };
  }
}

function tempFindings(context: Context): Finding[] {
  const distrust = distrustOf(context.root);
  const moved = listTranscripts(context.configDir)
    .slice(0, RECENT_TRANSCRIPTS)
    .map(({ file, id }) => movedFolder(context, readMetadata(file, id, {}).announced))
    .find(Boolean);
  return [
    {
      name: 'temp root',
      detail: distrust ?? context.root,
      fix: distrust && 'Remove it, or set CLAUDE_CODE_TMPDIR to a folder of your own.',
    },
    ...(moved
      ? [
          {
            name: 'temp root',
            detail: `a recent session kept its scratchpad in ${moved}, where cr does not look`,
            fix: 'Give cr the same CLAUDE_CODE_TMPDIR or TMPDIR as that session. If a Claude Code update moved the folder, update cr.',
          },
        ]
      : []),
    {
      name: 'erased by',
      detail:
        cleanersOf(path.dirname(context.root)).join('; ') ||
        'nothing that cr knows of, though cron jobs and container restarts go unseen',
    },
  ];
}

function storeFindings(context: Context): Finding[] {
  const name = 'store';
  const obstacle = storeObstacle(context.store);
  if (obstacle) return [{ name, detail: obstacle, fix: 'Fix its permissions, or set CR_STORE.' }];
  const sessionStores = allSessionStores(context.store);
  const bytes = storeBytes(sessionStores);
  const isFull = roomIn(context.store, context.config.minFreeSpace) <= 0;
  const newest = sessionStores.reduce(
    (time, sessionStore) => Math.max(time, bestEffort(() => readHead(sessionStore).manifest?.savedAt) ?? 0),
    0,
  );
  return [
    {
      name,
      detail: `${context.store}, ${count(sessionStores.length, 'session')}, ${formatSize(bytes)}`,
      fix: sizeWarning(context, bytes),
    },
    ...(isFull
      ? [
          {
            name,
            detail: 'its volume is below the free-space floor',
            fix: 'Free some space, or lower the minFreeSpace setting.',
          },
        ]
      : []),
    ...sessionStores
      .filter((sessionStore) => sessionStore.damage())
      .map(({ id }) => ({
        name,
        detail: `damage was found in session ${shortId(id)}`,
        fix: '`cr save --all` repairs what the live files still hold, and `cr snapshots verify` names the rest.',
      })),
    { name: 'last save', detail: newest ? `${localTime(newest)} (${formatAge(newest)})` : 'none yet' },
  ];
}

function hooksFinding({ configDir }: Context): Finding {
  const name = 'hooks';
  const file = userSettingsFile(configDir);
  const settings = readSettings(file);
  const commands = ourCommands(JSON.stringify(settings));
  if (settings.disableAllHooks)
    return {
      name,
      detail: 'disableAllHooks is set, so only runs through cr are protected, and the agent is not told of restores',
    };
  if (commands.length === 0)
    return { name, detail: 'not installed, so only runs through cr are protected; `cr setup hooks` covers the rest' };
  const isCurrent =
    commands.length === 2 && commands.every((command) => command.includes(hookCall(process.execPath, ownScript())));
  return isCurrent
    ? { name, detail: `installed in ${file}` }
    : { name, detail: `those in ${file} name another copy of cr or of Node`, fix: 'Run `cr setup hooks` again.' };
}

async function sessionFindings(context: Context): Promise<Finding[]> {
  const name = 'sessions';
  const watched = watchedSessions(context);
  const unsaved: string[] = [];
  for (const [id, dirs] of findAllLiveFolders(context.roots)) {
    if (!watched.has(id) && (await hasUnsavedWork(context, id, dirs).catch(() => true))) unsaved.push(id);
  }
  const bare = liveSessions(context.configDir)
    .map(({ id }) => id)
    .filter((id) => !watched.has(id));
  const listed = (ids: string[]): string => ids.map(shortId).join(', ');
  const findings: Finding[] = [...readFailures(context)].map(([id, { since, reason }]) => ({
    name,
    detail: `saves of ${shortId(id)} have been failing since ${localTime(since)}: ${reason}`,
    fix: `Remove the cause and run \`cr save ${shortId(id)}\`.`,
  }));
  if (unsaved.length > 0)
    findings.push({
      name,
      detail: `${count(unsaved.length, 'session')} with unsaved files: ${listed(unsaved)}`,
      fix: 'Run `cr save --all`.',
    });
  if (bare.length > 0)
    findings.push({
      name,
      detail: `running without checkpoints: ${listed(bare)}`,
      fix: 'Start claude through cr, or run `cr setup hooks`.',
    });
  return findings.length > 0 ? findings : [{ name, detail: 'all that are in the temp folder are saved' }];
}

async function hasUnsavedWork({ store, config }: Context, id: string, dirs: string[]): Promise<boolean> {
  const { manifest, entries } = await openNewest(new SessionStore(store, id));
  const surveys = await surveyFolders(manifest?.homes ?? [], dirs, config);
  return surveys.some((survey) =>
    classifyChanges(entries, survey, Date.now()).changed.some(({ type }) => type !== 'dir'),
  );
}
