// Proves a remote and records it in the user's settings.

import crypto from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { applyEdits, modify, type Node, parseTree } from 'jsonc-parser';
import { makeFolder, replaceFile } from '../base/durable.ts';
import { bestEffort, CrError, UsageError, unlessAbsent } from '../base/errors.ts';
import { readRegularFile, realPath } from '../base/files.ts';
import { parseHandEdited } from '../base/jsonc.ts';
import { commaAfter } from '../base/jsonc-edit.ts';
import { isInside } from '../base/places.ts';
import { decodeText } from '../base/text.ts';
import { SECOND } from '../base/units.ts';
import type { Context } from '../session/context.ts';
import { Remote } from './rclone/remote.ts';
import { writeHealth } from './records.ts';
import { clearAbandonedStaging, withStaging } from './staging.ts';

const PATIENCE = { silence: 60 * SECOND };

/** Nothing is recorded unless a file can be written there, read back and removed. */
export async function setRemote(context: Context, typed: string): Promise<{ remote: Remote; isEncrypted: boolean }> {
  const remote = new Remote(typed, undefined, PATIENCE);
  if (remote.folder) assertIsPath(typed);
  const folder = await remote.localFolder('');
  if (folder) assertIsApart(context, folder);
  const save = await settingEditor(context.configFile);
  if (remote.folder) makeRemoteFolder(remote.folder);
  const { isEncrypted } = await remote.open();
  await withStaging(context.store, (staging) => probe(remote, staging));
  save(remote.address);
  writeHealth(context.store, { remote: remote.key });
  return { remote, isEncrypted };
}

export async function removeRemote({ configFile, store }: Context): Promise<void> {
  (await settingEditor(configFile))(undefined);
  clearAbandonedStaging(store);
}

function assertIsPath(typed: string): void {
  if (!/[\\/]/.test(typed))
    throw new UsageError(`"${typed}" could be an rclone remote or a folder`, [
      `Write "${typed}:" for the one, or "./${typed}" for the other.`,
    ]);
}

function assertIsApart({ store, roots }: Context, folder: string): void {
  const risky = [realPath(store), ...roots].find((dir) => isInside(realPath(folder), dir));
  if (risky)
    throw new CrError(`${folder} is inside ${risky}, and would be lost with it`, ['Choose a folder on another disk.']);
}

/** Only its last name is made. What is missing above that may be a drive that is not mounted. */
function makeRemoteFolder(folder: string): void {
  const parent = path.dirname(folder);
  if (!fs.existsSync(parent)) throw new CrError(`the folder ${parent} is not there`, ['Mount it, or make it.']);
  makeFolder(folder);
}

async function probe(remote: Remote, staging: string): Promise<void> {
  const token = crypto.randomUUID();
  const name = `.probe-${token}`;
  const [sent, received] = [path.join(staging, name), path.join(staging, 'received', name)];
  fs.writeFileSync(sent, token);
  await remote.upload(staging, [name], '');
  await remote.download('', [name], path.dirname(received)).finally(() => remote.remove('', [name]));
  if (bestEffort(() => fs.readFileSync(received, 'utf8')) !== token)
    throw new CrError(`a file written to ${remote.name} could not be read back`, ['Check it with `rclone config`.']);
}

/** Changes the one setting by splicing text, so that comments, order and a link to the file all stay. */
async function settingEditor(configFile: string): Promise<(address: string | undefined) => void> {
  const file = realPath(configFile);
  const read = (): string => decodeText(unlessAbsent(() => readRegularFile(file)) ?? Buffer.alloc(0));
  await parseHandEdited(read(), configFile);
  return (address) => {
    const text = read();
    const edited = withSetting(text, address);
    if (edited === text) return;
    makeFolder(path.dirname(file));
    const mode = unlessAbsent(() => fs.statSync(file).mode & 0o777);
    replaceFile(file, edited, mode);
  };
}

function withSetting(text: string, address: string | undefined): string {
  const root = parseTree(text, [], { allowTrailingComma: true });
  const value = JSON.stringify(address);
  if (!root) return address ? `${text.trim() && `${text.trimEnd()}\n`}{\n  "remote": ${value}\n}\n` : text;
  const properties = root.children ?? [];
  const property = properties.findLast(({ children }) => /^remote$/i.test(children?.[0]?.value));
  if (property && address) return applyEdits(text, modify(text, [property.children?.[0]?.value], address, {}));
  if (property) return withSetting(withoutProperty(text, properties, property), undefined);
  if (!address) return text;
  const indent = /^\s*/.exec(text.slice(root.offset + 1))?.[0] ?? '';
  const at = root.offset + 1;
  return `${text.slice(0, at)}${indent}"remote": ${value}${properties.length > 0 ? ',' : ''}${text.slice(at)}`;
}

/** jsonc-parser's own removal takes the comments around the property too. */
function withoutProperty(text: string, properties: Node[], property: Node): string {
  const comma = commaAfter(text, property) ?? commaAfter(text, properties.at(-2));
  const blanks = /\r?\n[ \t]*$|[ \t]*$/.exec(text.slice(0, property.offset))?.[0].length ?? 0;
  const isAloneOnLine = /^,?[ \t]*\r?\n/.test(text.slice(property.offset + property.length));
  const start = property.offset - (isAloneOnLine ? blanks : 0);
  const edits = [{ offset: start, length: property.offset + property.length - start, content: '' }];
  return applyEdits(text, comma === undefined ? edits : [...edits, { offset: comma, length: 1, content: '' }]);
}
