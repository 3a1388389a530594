// A disk that keeps no more than POSIX promises. A name is durable once its folder has been synced, and bytes once their
// file has. Until then, each change to a name may or may not survive, whatever became of the others, and a file may
// have its old bytes, its new ones, half of those, or zeros.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

const RECORDER = fileURLToPath(new URL('recorder.cjs', import.meta.url));
const ROOT = 0;

/** Runs a command, and returns each moment that the folder `box.disk` has gone through, also in earlier commands. */
export async function record(box, args, variables) {
  const DISK_LOG = path.join(box.dir, 'disk-log');
  const env = { NODE_OPTIONS: `--require "${RECORDER}"`, DISK: box.disk, DISK_LOG, ...variables };
  const result = await box.cr(...args, { env });
  const lines = fs.readFileSync(DISK_LOG, 'utf8').trim().split('\n');
  return { ...result, moments: lines.map((line) => JSON.parse(line)) };
}

export class SimulatedDisk {
  /** Each is `{ edits, isSynced }`, and happens whole or not at all: a rename has two edits. */
  changes = [];
  syncedBytes = new Map();

  constructor({ nodes }) {
    this.start = nodes;
    this.nodes = { ...nodes };
  }

  advance({ nodes, synced }) {
    const byNode = new Map();
    for (const [dir, names] of Object.entries(nodes).filter(([, node]) => isFolder(node))) {
      const before = this.nodes[dir] ?? {};
      for (const name of Object.keys({ ...before, ...names }).filter((name) => before[name] !== names[name])) {
        const node = names[name] ?? before[name];
        byNode.set(node, [...(byNode.get(node) ?? []), { dir: Number(dir), name, id: names[name] }]);
      }
    }
    for (const edits of byNode.values()) this.changes.push({ edits, isSynced: false });
    Object.assign(this.nodes, nodes);
    if (synced?.bytes !== undefined) this.syncedBytes.set(synced.id, synced.bytes);
    for (const change of this.changes) change.isSynced ||= change.edits.some(({ dir }) => dir === synced?.id);
  }

  /**
   * What a cut now can leave, as trees. These are all there are, if they are no more than `most`. Otherwise they are the
   * extremes, in which all names and all bytes are lost or kept, and with `most` above 0 each that differs in one thing.
   */
  outcomes(most) {
    const changes = this.changes.filter(({ isSynced }) => !isSynced);
    const files = Object.keys(this.nodes)
      .map((id) => [Number(id), this.possibleBytes(Number(id))])
      .filter(([, versions]) => versions.length > 1);
    const choices = [...changes.map(() => [false, true]), ...files.map(([, versions]) => versions)];
    const extremes = [0, -1].flatMap((names) =>
      [0, -1].map((bytes) => choices.map((options, i) => options.at(i < changes.length ? names : bytes))),
    );
    const count = choices.reduce((product, options) => product * options.length, 1);
    const nearExtremes = () => (most > 0 ? extremes.flatMap((pick) => neighbours(pick, choices)) : extremes);
    const picks = count <= most ? combinations(choices) : nearExtremes();
    return picks.map((pick) =>
      this.treeWith(
        new Set(changes.filter((_, i) => pick[i])),
        new Map(files.map(([id], i) => [id, pick[changes.length + i]])),
      ),
    );
  }

  /** Whether a cut now can leave `tree`. Outcomes can be too many to list, so each name is judged by itself. */
  allows(tree, dir = ROOT, prefix = '') {
    const possible = this.possibleNames(dir);
    const present = Object.keys(tree)
      .filter((file) => file.startsWith(prefix) && file !== prefix)
      .map((file) => file.slice(prefix.length).split('/')[0]);
    const fits = (file, id) => {
      if (`${file}/` in tree) return isFolder(this.nodes[id]) && this.allows(tree, id, `${file}/`);
      if (file in tree) return id !== undefined && this.possibleBytes(id).includes(tree[file]);
      return id === undefined;
    };
    return [...new Set([...present, ...possible.keys()])].every((name) =>
      possible.get(name)?.some((id) => fits(prefix + name, id)),
    );
  }

  /** For each name, what it led to when it was last synced, and all that it has led to since. */
  possibleNames(folder) {
    const possible = new Map(Object.entries(this.start[folder] ?? {}).map(([name, id]) => [name, [id]]));
    for (const { edits, isSynced } of this.changes)
      for (const { name, id } of edits.filter(({ dir }) => dir === folder))
        possible.set(name, isSynced ? [id] : [...(possible.get(name) ?? [undefined]), id]);
    return possible;
  }

  possibleBytes(id) {
    const [old, now] = [this.syncedBytes.get(id) ?? this.start[id] ?? '', this.nodes[id]];
    if (isFolder(now) || old === now) return [now];
    const bytes = Buffer.from(now, 'base64');
    const damaged = [bytes.subarray(0, bytes.length >> 1), Buffer.alloc(bytes.length)];
    return [old, ...damaged.map((version) => version.toString('base64')), now];
  }

  treeWith(survivors, bytes) {
    const folders = {};
    const namesIn = (dir) => {
      folders[dir] ??= { ...this.start[dir] };
      return folders[dir];
    };
    for (const change of this.changes.filter((change) => change.isSynced || survivors.has(change)))
      for (const { dir, name, id } of change.edits) namesIn(dir)[name] = id;
    const tree = {};
    const visit = (dir, prefix) => {
      for (const [name, id] of Object.entries(namesIn(dir)).filter(([, id]) => id !== undefined)) {
        if (isFolder(this.nodes[id])) {
          tree[`${prefix}${name}/`] = '';
          visit(id, `${prefix}${name}/`);
        } else tree[prefix + name] = bytes.get(id) ?? this.nodes[id];
      }
    };
    visit(ROOT, '');
    return tree;
  }
}

const isFolder = (node) => typeof node === 'object';

const combinations = (choices) =>
  choices.reduce((picks, options) => picks.flatMap((pick) => options.map((option) => [...pick, option])), [[]]);

const neighbours = (pick, choices) => choices.flatMap((options, i) => options.map((option) => pick.with(i, option)));

export const keyOf = (tree) =>
  createHash('sha256')
    .update(JSON.stringify(Object.entries(tree).sort()))
    .digest('hex');

/** A tree has each file's bytes in base64, by its path. The path of a folder ends in `/`. */
export function treeIn(root, prefix = '') {
  const tree = {};
  for (const item of fs.readdirSync(path.join(root, prefix), { withFileTypes: true })) {
    const name = prefix + item.name;
    if (item.isDirectory()) Object.assign(tree, { [`${name}/`]: '' }, treeIn(root, `${name}/`));
    else tree[name] = fs.readFileSync(path.join(root, name), 'base64');
  }
  return tree;
}

/** Leaves alone the files that are right already: a store knows itself from a copy by an inode. */
export function putTree(root, tree) {
  const present = treeIn(root);
  for (const name of Object.keys(present).filter((name) => present[name] !== tree[name]))
    fs.rmSync(path.join(root, name), { recursive: true, force: true });
  for (const name of Object.keys(tree).filter((name) => present[name] !== tree[name])) {
    if (name.endsWith('/')) fs.mkdirSync(path.join(root, name), 0o700);
    else fs.writeFileSync(path.join(root, name), tree[name], { encoding: 'base64', mode: 0o600 });
  }
}
