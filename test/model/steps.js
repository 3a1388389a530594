// What can happen to a machine. Each step does it, and says what cr has thereby promised.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { ID } from '../helpers/plain-box.js';
import { readTree } from '../helpers/tree.js';
import { someOf } from './histories.js';
import { itemOf, MARKER, readItems, serialOf, worksIn, writeItem } from './items.js';
import { demand } from './machine.js';

const DAY = 86_400_000;
/** Long enough for a wipe that came before to be over. */
const PAUSE_MS = 15_000;
const OPENED = '--- claude has started ---';
const COMMAND_WORKS = 'a command works';

const hasSession = (machine) => worksIn(machine.current).length > 0;

function transcriptsOf({ home }) {
  const projects = path.join(home, '.claude/projects');
  const files = fs.existsSync(projects)
    ? fs.readdirSync(projects).map((slug) => `${projects}/${slug}/${ID}.jsonl`)
    : [];
  return files.filter(fs.existsSync);
}

function reply(machine, text) {
  const timestamp = new Date(machine.clock.now()).toISOString();
  const row = { type: 'assistant', cwd: machine.project, message: { content: text }, uuid: randomUUID(), timestamp };
  const [transcript] = transcriptsOf(machine);
  if (transcript) fs.appendFileSync(transcript, `${JSON.stringify(row)}\n`);
  else machine.transcript([row]);
}

async function saving(machine, args, kill) {
  const { code, signal, stderr } = await machine.type(args, kill);
  demand(signal || code === 0 || machine.unsaved.length > 0 || !hasSession(machine), COMMAND_WORKS, stderr);
  if (code !== 0) machine.excuseDeletions();
  await machine.look({ isSaved: code === 0 });
  return code === 0;
}

/** The checks of a folder that a resume or a restore has just filled. Returns what it holds. */
async function opened(world, machine, folder) {
  const [live, before, unsaved] = [readItems(folder), machine.current, machine.unsaved];
  machine.log(`  the folder holds ${JSON.stringify(readTree(folder))}`);
  await machine.look({ arrivals: world.pullsFor(machine) });
  machine.demandWhole(folder, live, before, unsaved);
  world.demandConversation(
    live,
    transcriptsOf(machine)
      .map((file) => machine.read(file))
      .join(''),
  );
  return live;
}

/** Returns the folder, if it was filled. */
async function restore(world, machine, { kill }) {
  const inSight = world.inSightOf(machine);
  const { code, signal, stdout, stderr } = await machine.type(['restore', ID, '--json'], kill);
  if (signal || !stdout) {
    demand(signal || !hasSession(machine), COMMAND_WORKS, stderr);
    return machine.look({ arrivals: world.pullsFor(machine) });
  }
  demand(code === 0 || machine.unsaved.length > 0 || world.remote, COMMAND_WORKS, stderr);
  const { target } = JSON.parse(stdout);
  world.demandCurrent(await opened(world, machine, target), inSight, stderr);
  return target;
}

/** Work that cr does not watch: that of a plain claude, which `talks`, or the user's own. */
async function workByHand(world, machine, { edits, talks, saves, kill }) {
  const folder = world.works.length === 0 ? machine.session : await restore(world, machine, {});
  if (!folder) return;
  world.pass(PAUSE_MS);
  const [work, prompt] = [world.work(machine, folder, edits), talks && `prompt ${world.newToken()}`];
  // An old file that goes while the conversation stands still may have been taken by a cleaner.
  if (talks) reply(machine, prompt);
  else machine.excuseDeletions();
  if (saves && (await saving(machine, ['save', ID], kill))) work.prompt = prompt;
  machine.excuseDeletions();
}

/** No checkpoint sees half of an edit. */
function whileStopped(machine, action) {
  const processes = machine.processes();
  const signalAll = (signal) => {
    for (const { pid } of processes) {
      try {
        process.kill(pid, signal);
      } catch {}
    }
  };
  signalAll('SIGSTOP');
  const result = action();
  signalAll('SIGCONT');
  return result;
}

async function checkpointed(world, machine) {
  const owed = machine.unsaved.filter(({ isOwed }) => isOwed);
  for (let seconds = 0; seconds < 200; seconds++) {
    const items = await machine.readStore();
    if (owed.every(({ name, token }) => items[name] === token || serialOf(items[name]) > serialOf(token))) break;
    world.pass(1000);
  }
  await machine.look({ isSaved: true });
}

async function run(world, machine, { project, edits, ending, dice }) {
  // Claude refuses to resume what it cannot find, which the stand-in would not.
  if (world.works.length > 0 && !hasSession(machine) && !(await restore(world, machine, {}))) return;
  const [cwd, prompt, inSight] = [machine.projects[project], `prompt ${world.newToken()}`, world.inSightOf(machine)];
  const folder = machine.homeOf(ID, cwd);
  const args = ['-p', prompt, world.works.length > 0 ? '--resume' : '--session-id', ID];
  const [agent, toldBefore] = [await machine.liveAgent(`echo '${OPENED}' >&2`, args, { cwd }), machine.told().length];
  const live = await opened(world, machine, folder);
  world.pass(PAUSE_MS);
  const work = whileStopped(machine, () => {
    reply(machine, 'Done.');
    return world.work(machine, folder, edits);
  });
  if (ending === 'power cut' || ending === 'swept') await checkpointed(world, machine);
  if (ending === 'swept') await sweepAway(machine, dice, () => world.pass(1000));
  if (ending === 'power cut' || ending === 'killed') await machine.killAll();
  const { code, stderr } = await agent.stop();
  machine.log(`${stderr}${machine.told().slice(toldBefore)}`);
  world.demandCurrent(live, inSight, stderr.split(OPENED)[0]);
  demand(code === 0 || code === null, 'promise 1: claude keeps its exit status', stderr);
  if (code === null) machine.excuseDeletions();
  else work.prompt = prompt;
  await machine.killAll();
  await machine.look({ isSaved: code === 0 });
  if (ending === 'power cut') reboot(world, machine);
}

/** A cleaner takes some files and the marker, in any order. Unsaved work goes whole: half of it was never sound. */
async function sweepAway(machine, dice, halfway) {
  const files = machine.folders.flatMap((folder) => Object.keys(readTree(folder)).map((name) => [folder, name]));
  const markers = machine.folders.map((folder) => [folder, MARKER]);
  const victims = someOf(files, dice);
  victims.splice(dice % (victims.length + 1), 0, ...markers);
  for (const [index, [folder, file]] of victims.entries()) {
    if (index === victims.length >> 1) await halfway();
    if (machine.unsaved.some(({ name }) => name === itemOf(file))) writeItem(folder, itemOf(file), undefined);
    else fs.rmSync(path.join(folder, file), { force: true });
  }
  machine.noteWipe();
}

async function sweep(world, machine, { dice, isCronAmid }) {
  if (isCronAmid) await STEPS.cron(world, machine, {});
  await sweepAway(machine, dice, () => isCronAmid && machine.type(['save', '--all']));
  if (isCronAmid) await STEPS.cron(world, machine, {});
}

function reboot(_, machine) {
  machine.wipe();
  machine.clock.reboot(0);
  machine.noteWipe();
}

async function forget(world, machine, { file, kill }) {
  const token = machine.current[file];
  if (!token) return;
  for (const folder of machine.folders) machine.edit(folder, file, undefined);
  const args = ['snapshots', 'forget', ID, file, '--yes'];
  if ((await machine.type(args, kill)).signal) await machine.type(args);
  world.forgotten.add(file);
  await machine.look();
  demand(!(await machine.hasInHistory(token)), 'what was forgotten is gone', `${file} ${token}`);
  for (const items of machine.states) machine.kept.delete(items[file]);
  machine.dropDeletion(file);
}

async function pull(world, machine, { kill, isForced }) {
  const inSight = world.inSightOf(machine);
  const result = await machine.type(['snapshots', 'pull', ID, ...(isForced ? ['--force'] : [])], kill);
  await machine.look({
    arrivals: world.pullsFor(machine, isForced),
    isOverruling: isForced || world.overruled.size > 0,
  });
  if (result.code === 0 && !isForced) world.demandCurrent(machine.current, inSight, '');
  return result;
}

async function settle(world, machine, { by }) {
  if (!hasSession(machine)) return;
  if (by === 'pull') await pull(world, machine, { isForced: true });
  else {
    await machine.type(['snapshots', 'push', ID, '--force']);
    await machine.look({ arrivals: world.pullsFor(machine) });
  }
  for (const { name } of world.works) if (!(name in machine.current)) world.overruled.add(name);
}

/** An export, and its import on another machine: of two versions the newer wins. */
async function carry(world, machine, { to, kill }) {
  const [other, items] = [world.machines[to], machine.current];
  if (other === machine || !hasSession(machine)) return;
  const archive = path.join(other.home, `${world.serial++}.tar.zst`);
  const flags = transcriptsOf(machine).length > 0 ? ['--with-transcript'] : [];
  const exported = await machine.type(['snapshots', 'export', ID, ...flags, '-o', archive]);
  demand(fs.existsSync(archive), COMMAND_WORKS, exported.stderr);
  await machine.look();
  const { code, signal, stderr } = await other.type(['snapshots', 'import', archive], kill);
  demand(signal || code !== 1, COMMAND_WORKS, stderr);
  const tokensOf = (name) => {
    const [ours, theirs] = [other.current[name], machine.current[name]];
    if (ours && theirs) return [serialOf(ours) > serialOf(theirs) ? ours : theirs];
    return [ours, theirs];
  };
  Object.assign(world, { hasMerged: true, hasForked: true });
  await other.look({ arrivals: [Object.assign(tokensOf, { items })], isOverruling: true });
  const lacking = signal ? [] : worksIn(items).filter((name) => !(name in other.current) && !world.overruled.has(name));
  demand(lacking.length === 0, 'an import brings all the work', lacking.join());
}

async function prune(_, machine, { kill }) {
  const { code, signal, stderr } = await machine.type(['snapshots', 'prune'], kill);
  demand(signal || code === 0, COMMAND_WORKS, stderr);
  await machine.look();
}

async function push(_, machine, { kill }) {
  await machine.type(['snapshots', 'push'], kill);
  await machine.look();
}

export const STEPS = {
  run,
  workByHand,
  restore,
  sweep,
  reboot,
  forget,
  prune,
  push,
  pull,
  settle,
  carry,
  save: (_, machine, { kill }) => saving(machine, ['save', ID], kill),
  cron: (_, machine, { kill }) => saving(machine, ['save', '--all'], kill),
  free: (_, machine, { kill }) => saving(machine, ['save', '--all', '--free'], kill),
  wait: (world, _, { ms }) => world.pass(ms),
  expireConversation(world, machine) {
    world.pass(31 * DAY);
    for (const file of transcriptsOf(machine)) fs.rmSync(file);
  },
  lag: ({ remote }, machine) => remote.lag(machine),
  deliver: ({ remote }, machine, { dice }) => remote.deliver(machine, dice),
  unmount: ({ remote }, machine, { leavesFolder }) => remote.unmount(machine, leavesFolder),
  reconnect: ({ remote }, machine) => remote.reconnect(machine),
};
