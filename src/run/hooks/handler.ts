// A hook hands its work to the run's host. Like the wrapper, it touches neither the store nor the remote.
import path from 'node:path';
import { claim, claimJointly, whoHolds } from '../../base/claim.ts';
import { clock } from '../../base/clock.ts';
import { CrError } from '../../base/errors.ts';
import { sleep } from '../../base/event-loop.ts';
import { uniqueSuffix } from '../../base/files.ts';
import { logFile } from '../../base/log.ts';
import { type Folders, isInside, ownFolders } from '../../base/places.ts';
import { startOf } from '../../base/processes.ts';
import { printable } from '../../base/text.ts';
import { localTime, SECOND } from '../../base/units.ts';
import { type HookInput, hookOutput, redirectedRead, type SessionEvent } from '../../claude/hook-input.ts';
import { PLUGIN_DIRS } from '../../claude/hooks.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { claudeConfigDir } from '../../claude/settings.ts';
import { runsDirOf } from '../../session/context.ts';
import { PATIENCE, Silence, spawnHost } from '../host-process.ts';
import { type Notice, RUN_VARIABLE, Run } from '../journal.ts';
import { Notifier } from '../notifier.ts';

/** Even a host that has long been silent gets this long, since the machine may just have woken. */
const SHORTEST_WAIT = 1.5 * SECOND;
const MOST_LINES = 12;

/** Claude waits for its hooks, so the files are back before the model is asked. Returns what to print. */
export async function handleHook(input: HookInput): Promise<string> {
  if (input.event === 'PreToolUse') return redirectedRead(input.toolInput);
  const folders = ownFolders();
  const configDir = claudeConfigDir();
  const claudePid = input.claudePid ?? liveSessions(configDir).find(({ id }) => id === input.id)?.pid;
  if (!claudePid) throw new CrError('the claude that ran it is unknown');
  const run = await runOf(folders, claudePid);
  const notifier = new Notifier(run);

  const hook = uniqueSuffix();
  const isHeard = run.add('call', { ...input, hook, configDir, hasPlugin: hasPlugin(folders) });
  if (!run.isHosted && whoHolds(run.claudeFile) !== 'nobody') startHost(run, notifier);
  if (!isHeard)
    notifier.warn(`${folders.state} cannot be written, so this session may not be saved; is that disk full?`);
  else if (!(await isAnswered(run, hook))) notifier.tellOfStall(folders);

  if (run.read().untold.length > 0) run.add('take', { hook, id: input.id });
  return outputFor(input, run.read().taken.get(hook) ?? []);
}

/** A short silence may be a wrapper's handing over to a new host. */
function startHost(run: Run, notifier: Notifier): void {
  const { lastPulse = clock.now() } = run;
  if (run.read().visits.length > 0 && clock.now() - lastPulse > PATIENCE.hook)
    notifier.warn(`the process that saves this run ended at ${localTime(lastPulse)}, and was replaced just now`);
  run.pulse();
  spawnHost(run);
}

/** A wrapper's run belongs to the first claude that reports to it. Nested and background ones inherit its name, and get their own. */
async function runOf(folders: Folders, claudePid: number): Promise<Run> {
  const offered = process.env[RUN_VARIABLE];
  if (offered && path.dirname(offered) === runsDirOf(folders)) {
    const run = new Run(offered);
    // Read before the claim is, since this claude's other hook may claim the run and report to it at any moment.
    const isTaken = run.read().visits.some(({ source, pid = claudePid }) => source === 'hook' || pid !== claudePid);
    if (whoHolds(run.claudeFile) === claudePid) return run;
    if (run.isHosted && !isTaken && (await claimJointly(run.claudeFile, claudePid))) return run;
  }
  const dir = path.join(runsDirOf(folders), `${claudePid}-${startOf(claudePid) ?? 'claude'}`);
  const earlier = new Run(dir);
  // A crash or a reboot left this one, and the pid has come round again.
  if (whoHolds(earlier.claudeFile) === 'nobody' && earlier.read().visits.length > 0) earlier.remove();
  const run = new Run(dir).create();
  claim(run.claudeFile, claudePid);
  return run;
}

const hasPlugin = ({ state }: Folders): boolean =>
  (process.env[PLUGIN_DIRS] ?? '').split(path.delimiter).some((dir) => dir && isInside(dir, state));

async function isAnswered(run: Run, hook: string): Promise<boolean> {
  let pulse = run.lastPulse;
  let silence = new Silence(Math.min(Math.abs(clock.now() - (pulse ?? 0)), PATIENCE.hook - SHORTEST_WAIT));
  for (let pause = 1; run.read().unanswered.has(hook); pause = Math.min(pause + 1, 25)) {
    if (silence.measure() >= PATIENCE.hook) return false;
    await sleep(pause);
    if (run.lastPulse !== pulse) [pulse, silence] = [run.lastPulse, new Silence()];
  }
  return true;
}

function outputFor({ event }: SessionEvent, notices: Notice[]): string {
  const forAgent = [...new Set(notices.flatMap((notice) => notice.forAgent ?? []))];
  const lines = notices.flatMap(({ level, forUser }) =>
    forUser ? `cr: ${level === 'warning' ? 'warning: ' : ''}${printable(forUser)}` : [],
  );
  // The latest say how things stand.
  const earlier = lines.splice(0, lines.length - MOST_LINES).length;
  if (earlier > 0) lines.unshift(`cr: ${earlier} earlier messages are in ${logFile()}`);
  return forAgent.length + lines.length > 0 ? hookOutput(event, forAgent.join('\n\n'), lines.join('\n')) : '';
}
