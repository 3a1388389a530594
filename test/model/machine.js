// One machine, and the promises about its store. It never predicts what cr will do: after each step it looks at what
// the store gives back, and asks whether something that happened explains each difference.
import path from 'node:path';
import { removeTree } from '../../scripts/sandbox.mjs';
import { BoxClock } from '../helpers/box-clock.js';
import { withFaults } from '../helpers/faults.js';
import { ID } from '../helpers/plain-box.js';
import { WarmBox } from '../helpers/warm-box.js';
import { readItems, serialOf, WORKS, writeItem } from './items.js';

const DAY = 86_400_000;
/** A wipe this soon after a deletion may undo it. */
const DOUBT_MS = 300_000;
/** A file this old that goes may have been taken by the system's cleaner, whatever the marker says. */
const CLEANER_AGE = 10 * DAY;
const ALONE = { env: { CR_REMOTE: '' } };

export class BrokenPromise extends Error {
  constructor(promise, detail) {
    super(`${promise}: ${detail}`);
    this.promise = promise;
  }
}

export function demand(holds, promise, detail) {
  if (!holds) throw new BrokenPromise(promise, detail);
}

const namesIn = (...states) => Object.keys(Object.assign({}, ...states));

export class Machine extends WarmBox {
  /** The items in the newest snapshot, and all that it has been. */
  current = {};
  states = [];
  /** `{ folder, name, token, isOwed }`, oldest first. A deletion has no token. The next save must take what is owed. */
  unsaved = [];
  /** `{ name, token, at }` */
  deletions = [];
  /** Deleted items that a wipe may have brought back. */
  revivable = {};
  /** By token, until when history must keep it. */
  kept = new Map();
  /** By name, when this machine first had an item that it still has. */
  firstHeld = {};

  constructor(log) {
    super();
    this.log = log;
    this.clock = new BoxClock(this);
    this.projects = { p: this.project, q: path.join(this.home, 'elsewhere') };
    this.folders = Object.values(this.projects).map((project) => this.homeOf(ID, project));
  }

  /** Runs a command, and kills it at its `kill`-th write if it gets that far. */
  async type(args, kill) {
    const faults = withFaults({ FAULT: 'kill', FAULT_AT: kill, FAULT_UNDER: this.dir });
    const result = await (kill ? this.cr(...args, faults) : this.command(args));
    if (result.signal) await this.killAll();
    this.log(
      `  cr ${args.join(' ')}: ${result.signal ?? result.code}\n${result.json ? '' : result.stdout}${result.stderr}`,
    );
    return result;
  }

  edit(folder, name, token) {
    const isKnown = readItems(folder)[name] === this.current[name];
    const isContested = this.unsaved.some((change) => change.name === name && change.folder !== folder);
    this.unsaved = this.unsaved.filter((change) => change.name !== name || change.folder !== folder);
    this.firstHeld[name] ??= this.clock.now();
    const isYoung = this.clock.now() - this.firstHeld[name] < CLEANER_AGE;
    this.unsaved.push({ folder, name, token, isOwed: token !== undefined || (isKnown && !isContested && isYoung) });
    writeItem(folder, name, token);
  }

  /** After an end that cr did not see, a missing file may as well have been lost. */
  excuseDeletions() {
    for (const change of this.unsaved) change.isOwed &&= change.token !== undefined;
  }

  noteWipe() {
    this.excuseDeletions();
    this.unsaved = this.unsaved.filter(({ folder, name, token }) => readItems(folder)[name] === token);
    for (const { name, token, at } of this.deletions)
      if (this.clock.now() - at < DOUBT_MS) this.revivable[name] = token;
  }

  async readStore() {
    const target = path.join(this.home, 'restored');
    removeTree(target);
    await this.command(['restore', ID, '--to', target], ALONE);
    return readItems(target);
  }

  async hasInHistory(token) {
    return (await this.command(['snapshots', 'find', '--grep', token, '--json'], ALONE)).json?.hits.length > 0;
  }

  /**
   * `isSaved`: cr has just said that all is saved. `arrivals`: what may have come from another machine, each a function
   * from an item's name to the tokens that it may then have. `isOverruling`: what these replace must stay in history.
   */
  async look({ isSaved, arrivals = [], isOverruling } = {}) {
    const [before, now] = [this.current, await this.readStore()];
    const changed = namesIn(before, now).filter((name) => before[name] !== now[name]);
    for (const name of changed) this.log(`  the store's ${name} is now ${now[name] ?? 'gone'}`);
    const hasArrived = this.explain(before, now, arrivals);
    if (hasArrived) for (const change of this.unsaved) change.isOwed = false;
    if (isSaved) this.demandSaved(now);
    for (const name of changed) this.noteChange(name, before[name], now[name], { hasArrived, isOverruling });
    await this.settleUnsaved(now, isSaved);
    this.current = now;
    this.states.push(now);
  }

  explain(before, now, arrivals) {
    const isOwnDoing = (name) =>
      this.unsaved.some((change) => change.name === name && change.token === now[name]) ||
      (name in this.revivable && this.revivable[name] === now[name]);
    const unexplained = [(name) => [before[name]], ...arrivals].map((tokensOf) =>
      namesIn(before, now, tokensOf.items).filter((name) => !tokensOf(name).includes(now[name]) && !isOwnDoing(name)),
    );
    const [fewest] = unexplained.toSorted((a, b) => a.length - b.length);
    const changes = fewest.map((name) => `${name} was ${before[name]} and is ${now[name]}`);
    demand(fewest.length === 0, 'promises 3, 8 and 10: only work changes the newest snapshot', changes.join('; '));
    return unexplained[0].length > 0;
  }

  demandSaved(now) {
    const latest = new Map(this.unsaved.map((change) => [change.name, change]));
    for (const { name, token, isOwed } of latest.values())
      demand(
        !isOwed || now[name] === token,
        'promise 2: saved means restorable',
        `${name} is ${now[name]}, not ${token}`,
      );
  }

  noteChange(name, old, token, { hasArrived, isOverruling }) {
    this.dropDeletion(name);
    if (token === undefined) delete this.firstHeld[name];
    else this.firstHeld[name] ??= this.clock.now();
    if (old === undefined) return;
    if (token === undefined) this.deletions.push({ name, token: old, at: this.clock.now() });
    const isOutvoted = hasArrived && isOverruling;
    if (isOutvoted || name.startsWith(WORKS)) this.kept.set(old, Number.POSITIVE_INFINITY);
  }

  dropDeletion(name) {
    for (const { token } of this.deletions.filter((deletion) => deletion.name === name))
      if (Number.isFinite(this.kept.get(token))) this.kept.delete(token);
    this.deletions = this.deletions.filter((deletion) => deletion.name !== name);
    delete this.revivable[name];
  }

  async settleUnsaved(now, isSaved) {
    const left = [];
    for (const change of this.unsaved.filter(({ name, token }) => now[name] !== token)) {
      const { folder, name, token } = change;
      const isLive = readItems(folder)[name] === token;
      if (token === undefined) {
        if (isLive) left.push(change);
      } else if (isSaved || !isLive) {
        demand(await this.hasInHistory(token), 'promise 4: nothing is destroyed', `${name} ${token} is nowhere`);
      } else left.push({ ...change, isOwed: change.isOwed && !(serialOf(now[name]) > serialOf(token)) });
    }
    for (const { name, token } of this.deletions.filter(({ token }) => !this.kept.has(token)))
      if (this.unsaved.some((change) => change.name === name)) this.kept.set(token, this.clock.now() + 29 * DAY);
    this.unsaved = left;
  }

  /** `live` is what a resume or a restore has handed over, and `before` what the store had when it began. */
  demandWhole(folder, live, before, unsaved) {
    for (const name of namesIn(live, this.current)) {
      const changes = unsaved.filter((change) => change.name === name);
      const own = changes.filter((change) => change.folder === folder).map(({ token }) => token);
      const allowed = [this.current[name], ...own, ...(changes.length > 0 ? [before[name]] : [])];
      const detail = `${name} is ${live[name]}, and in the store ${this.current[name]}`;
      demand(allowed.includes(live[name]), 'promises 8 and 9: what comes back is whole', detail);
    }
  }

  async demandSound() {
    const { json, stderr } = await this.command(['snapshots', 'verify', '--json'], ALONE);
    demand(json?.ok, 'promise 2: the store is sound', stderr);
    for (const [token, until] of this.kept) {
      if (until > this.clock.now())
        demand(await this.hasInHistory(token), 'promise 3: what was deleted or outvoted stays in history', token);
    }
  }
}
