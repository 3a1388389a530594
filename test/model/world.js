// The machines of one history, and the promises that hold between them.
import fs from 'node:fs';
import movedTime from '../helpers/moved-time.cjs';
import { tokenFor, WORKS, worksIn } from './items.js';
import { demand, Machine } from './machine.js';
import { SharedFolder } from './shared-folder.js';

const NOTICE = /remote|arriv|stale|may be missing|changed both|has pushed/i;

export class World {
  serial = 0;
  /** `{ name, machine, prompt }`. The prompt is set once cr has said that it is saved. */
  works = [];
  /** Works that a `--force` has decided against. */
  overruled = new Set();
  forgotten = new Set();
  /** Whether work was ever begun on a copy that lacked other work. Until then, no divergence may be reported. */
  hasForked = false;
  hasMerged = false;

  constructor(count, log) {
    this.machines = Array.from({ length: count }, () => new Machine(log));
    this.remote = count > 1 ? new SharedFolder() : undefined;
    for (const machine of this.machines) {
      fs.mkdirSync(machine.projects.q);
      this.remote?.join(machine);
    }
  }

  pass(ms) {
    const step = movedTime.stepAfter(this.machines[0].clock.steps, ms);
    for (const { clock } of this.machines) clock.add(step);
  }

  newToken() {
    return tokenFor(++this.serial);
  }

  work(machine, folder, edits) {
    const work = { name: `${WORKS}${this.works.length}`, machine };
    this.hasForked ||= this.works.some((other) => other.machine !== machine && !(other.name in machine.current));
    this.works.push(work);
    for (const [verb, name] of [...edits, ['write', work.name]])
      machine.edit(folder, name, verb === 'write' ? this.newToken() : undefined);
    return work;
  }

  /** A pull brings a state that another machine had. Unless it is forced, that has all the work that is here. */
  pullsFor(machine, isForced) {
    const ours = worksIn(machine.current).filter((name) => !this.overruled.has(name));
    const states = this.machines.filter((other) => other !== machine).flatMap((other) => other.states);
    return states
      .filter((items) => isForced || ours.every((name) => name in items))
      .map((items) => {
        const tokensOf = (name) => (this.forgotten.has(name) ? [items[name], machine.current[name]] : [items[name]]);
        return Object.assign(tokensOf, { items });
      });
  }

  /** Having seen `items` and been told `told`, a user must not be wrong to think that they are current. */
  demandCurrent(items, inSight, told) {
    const lacking = inSight.filter((name) => !(name in items) && !this.overruled.has(name));
    const detail = `it lacks ${lacking.join(', ')}, and said: ${told}`;
    demand(lacking.length === 0 || NOTICE.test(told), 'promise 6: nothing stale in silence', detail);
  }

  inSightOf(machine) {
    return this.remote?.worksInSight(machine) ?? [];
  }

  demandConversation(items, transcript) {
    // An import merges files, and never conversations.
    for (const { name, prompt } of this.hasMerged ? [] : this.works) {
      const isThere = !prompt || !(name in items) || transcript.includes(prompt);
      demand(isThere, 'promise 9: a resume has its conversation', `it has ${name} and lacks ${prompt}`);
    }
  }

  async remove() {
    for (const machine of this.machines) await machine.remove();
  }
}
