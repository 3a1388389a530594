// A remote as a sync client keeps it. Each machine has a folder of its own, which the others' files may reach late and
// in any order, and which may be unmounted.
import fs from 'node:fs';
import path from 'node:path';
import { putTree, treeIn } from '../power-cuts/simulated-disk.js';
import { someOf } from './histories.js';

const numberOf = (file) => Number(/^sessions\/.*\/(\d+)[^/]*\.(snapshot|summary|pack|list)$/.exec(file)?.[1] ?? 0);

export class SharedFolder {
  /** By path: `{ bytes, works }`, without bytes once it is removed. `works` are those that the file is evidence of. */
  files = new Map();
  views = new Map();

  join(machine) {
    const dir = path.join(machine.home, 'remote');
    fs.mkdirSync(dir);
    machine.env.CR_REMOTE = dir;
    this.views.set(machine, { dir, files: new Map(), isLagging: false, isMounted: true });
  }

  /** Takes what a machine has written, and hands it to each that does not lag. */
  collect(machine, works) {
    const view = this.views.get(machine);
    const tree = view.isMounted ? treeIn(view.dir) : this.treeOf(view);
    const changed = [...new Set([...view.files.keys(), ...Object.keys(tree)])].filter(
      (file) => !file.endsWith('/') && view.files.get(file)?.bytes !== tree[file],
    );
    const newest = Math.max(1, ...changed.filter((file) => file in tree).map(numberOf));
    view.isUsed ||= changed.some(numberOf);
    for (const file of changed) {
      const version = { bytes: tree[file], works: file in tree && numberOf(file) === newest ? works : [] };
      for (const files of [this.files, view.files]) files.set(file, version);
    }
    for (const [other, { isLagging }] of this.views) if (!isLagging) this.deliver(other);
  }

  /** All that is on its way, or with `dice` some of it. */
  deliver(machine, dice) {
    const view = this.views.get(machine);
    const late = [...this.files.keys()].filter((file) => view.files.get(file) !== this.files.get(file));
    if (!view.isMounted || late.length === 0) return;
    // Names are random, so the dice pick by a file's number and kind.
    const kindOf = (file) => `${String(numberOf(file)).padStart(6)}${path.extname(file)}`;
    late.sort((a, b) => kindOf(a).localeCompare(kindOf(b)));
    for (const file of dice === undefined ? late : someOf(late, dice)) view.files.set(file, this.files.get(file));
    putTree(view.dir, this.treeOf(view));
  }

  treeOf({ files }) {
    const tree = {};
    for (const [file, { bytes }] of files) {
      if (bytes === undefined) continue;
      for (const { index } of file.matchAll(/\//g)) tree[file.slice(0, index + 1)] = '';
      tree[file] = bytes;
    }
    return tree;
  }

  lag(machine) {
    this.views.get(machine).isLagging = true;
  }

  unmount(machine, leavesFolder) {
    const view = this.views.get(machine);
    if (!view.isMounted) return;
    view.isMounted = false;
    fs.renameSync(view.dir, `${view.dir}.away`);
    // To a machine that has never used it, an empty folder is simply a new remote.
    if (leavesFolder && view.isUsed) fs.mkdirSync(view.dir);
  }

  reconnect(machine) {
    const view = this.views.get(machine);
    if (!view.isMounted) {
      fs.rmSync(view.dir, { recursive: true, force: true });
      fs.renameSync(`${view.dir}.away`, view.dir);
    }
    Object.assign(view, { isMounted: true, isLagging: false });
    this.deliver(machine);
  }

  /** The work that a machine could know of. If its folder is away, that is all that was pushed. */
  worksInSight(machine) {
    const view = this.views.get(machine);
    return [...new Set([...(view.isMounted ? view : this).files.values()].flatMap(({ works }) => works))];
  }
}
