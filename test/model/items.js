// What the agent keeps in its folder. An item is a file, a database with its log, or a repository, and holds one token,
// which says who wrote it. A database or repository whose files are not of one moment reads as BROKEN.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { readTree, writeTree } from '../helpers/tree.js';

export const FILES = ['scratchpad/a', 'scratchpad/b', 'scratchpad/d/c', 'scratchpad/d/e', 'tasks/f.output'];
export const DATABASE = 'scratchpad/data.duckdb';
export const REPOSITORY = 'scratchpad/repo/.git';
export const MARKER = '.cr-marker';

/** Each piece of work leaves a file here that nobody deletes, so that any copy shows which work it has. */
export const WORKS = 'scratchpad/works/';
export const worksIn = (items) => Object.keys(items).filter((name) => name.startsWith(WORKS));

export const tokenFor = (serial) => `<token ${serial}>`;
export const serialOf = (token) => Number(/\d+/.exec(token));

const LOG = `${DATABASE}.wal`;
const BRANCH = `${REPOSITORY}/refs/heads/main`;
const hasLog = (token) => serialOf(token) % 3 > 0;
const objectFor = (hash) => `${REPOSITORY}/objects/${hash.slice(0, 2)}/${hash.slice(2)}`;

export const itemOf = (file) => [DATABASE, REPOSITORY].find((unit) => file.startsWith(unit)) ?? file;

/** Without a token, it deletes the item. */
export function writeItem(folder, name, token) {
  const remove = (file) => fs.rmSync(path.join(folder, file), { recursive: true, force: true });
  if (name === DATABASE) remove(LOG);
  if (token === undefined) remove(name);
  else if (name === REPOSITORY) {
    const hash = createHash('sha1').update(token).digest('hex');
    writeTree(folder, { [objectFor(hash)]: token, [BRANCH]: `${hash}\n`, [`${name}/HEAD`]: 'ref: refs/heads/main\n' });
  } else writeTree(folder, { [name]: token, ...(name === DATABASE && hasLog(token) && { [LOG]: token }) });
}

/** Each item's token, by its name. */
export function readItems(folder) {
  const files = readTree(folder);
  const read = (name) => {
    if (name === DATABASE) return files[LOG] === (hasLog(files[name]) ? files[name] : undefined) && files[name];
    if (name === REPOSITORY) return files[`${name}/HEAD`] && files[objectFor(files[BRANCH]?.trim() ?? '')];
    return files[name];
  };
  const names = new Set(Object.keys(files).map(itemOf));
  return Object.fromEntries([...names].map((name) => [name, read(name) || 'BROKEN']));
}
