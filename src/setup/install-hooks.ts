import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../base/durable.ts';
import { bestEffort, CrError, messageOf, unlessAbsent } from '../base/errors.ts';
import { lstatIfPresent, PRIVATE_DIR, readRegularFile, realPath, removeFile } from '../base/files.ts';
import { parseHandEdited, tryParseObject } from '../base/jsonc.ts';
import { type HookGroup, hookGroups } from '../claude/hooks.ts';
import { userSettingsFile } from '../claude/settings.ts';
import { hookCommand, writeFiles } from '../run/hooks/command.ts';
import { type Context, ownScript } from '../session/context.ts';
import { clearNodeCopies, ensureNodeAt, lastingNode } from './lasting-node.ts';
import { markInstalled } from './missed-sessions.ts';
import { withHooks, withoutHooks } from './settings-edit.ts';

const EMPTY = '{}\n';

export interface HooksEdit {
  file: string;
  changed: boolean;
  backup?: string;
}

/** Puts cr's hooks in the user's settings, with the script that they call beside them, or takes both out. */
export async function editUserHooks(context: Context, isRemoval: boolean): Promise<HooksEdit> {
  const { configDir, store, state } = context;
  const file = userSettingsFile(configDir);
  const node = lastingNode(state);
  const target = { node, cr: ownScript(), bin: folderOfCommand(), store: process.env.CR_STORE ? store : undefined };
  const { call, files } = hookCommand(target, configDir);
  if (!isRemoval) ensureNodeAt(node);
  const edit = await editSettings(file, hookGroups(call), isRemoval);
  clearNodeCopies(state, isRemoval ? undefined : node);
  if (isRemoval) for (const name of Object.keys(files)) removeFile(path.join(configDir, name));
  const isScriptNew = !isRemoval && writeFiles(configDir, files);
  if (!isRemoval) markInstalled(configDir);
  return { ...edit, file, changed: edit.changed || isScriptNew };
}

const folderOfCommand = (): string | undefined =>
  (process.env.PATH ?? '')
    .split(path.delimiter)
    .find((dir) => path.isAbsolute(dir) && fs.existsSync(path.join(dir, 'cr')));

async function editSettings(
  file: string,
  groups: Record<string, HookGroup>,
  isRemoval: boolean,
): Promise<Omit<HooksEdit, 'file'>> {
  const before = unlessAbsent(() => readRegularFile(file));
  const { bom, text } = await parsed(before, file);
  const backups = [firstBackupOf(file), latestBackupOf(file)].filter(fs.existsSync);
  let after: string;
  try {
    after = bom + (isRemoval ? withoutHooks(text) : withHooks(text, groups));
  } catch (error) {
    throw untouched(`${file}: ${messageOf(error)}`);
  }
  if (after === bom + text) return { changed: false };
  // Only a backup can tell whether an empty "hooks" was the user's own.
  if (isRemoval)
    after =
      backups
        .map((backup) => fs.readFileSync(backup, 'utf8'))
        .findLast((old) => isOriginalOf(old, bom + text, groups)) ?? after;

  fs.mkdirSync(path.dirname(file), PRIVATE_DIR);
  const backup = before && backUp(file, before);
  // Writing to where a link leads keeps a dotfile manager's link a link.
  const target =
    !before && lstatIfPresent(file)?.isSymbolicLink()
      ? path.resolve(path.dirname(file), fs.readlinkSync(file))
      : realPath(file);
  if (before) fs.accessSync(target, fs.constants.W_OK);
  replaceFile(target, after, before && fs.statSync(target).mode & 0o777);
  return { changed: true, backup };
}

/** Claude Code reads strict JSON, so hooks added to anything else would never run. */
async function parsed(bytes: Buffer | undefined, file: string): Promise<{ bom: string; text: string }> {
  if (bytes && !isUtf8(bytes)) throw untouched(`${file} is not UTF-8`);
  const { bom, text } = split(bytes?.toString() ?? '');
  await parseHandEdited(text, file, { strict: true }).catch((error) => {
    throw untouched(messageOf(error));
  });
  return { bom, text };
}

function split(whole: string): { bom: string; text: string } {
  const bom = whole.startsWith('\ufeff') ? '\ufeff' : '';
  return { bom, text: whole.trim() ? whole.slice(bom.length) : EMPTY };
}

function isOriginalOf(old: string, current: string, groups: Record<string, HookGroup>): boolean {
  const { bom, text } = split(old);
  if (!tryParseObject(text) || withoutHooks(text) !== text) return false;
  return bestEffort(() => bom + withHooks(text, groups)) === current;
}

const untouched = (problem: string): CrError =>
  new CrError(problem, ['The file was left untouched. Fix it and run the command again.']);

const firstBackupOf = (file: string): string => `${file}.cr-backup`;
const latestBackupOf = (file: string): string => `${file}.cr-backup-latest`;

/** Keeps the file as cr first found it, and as it was before the latest edit. Returns the copy's name. */
function backUp(file: string, bytes: Buffer): string {
  const backup = fs.existsSync(firstBackupOf(file)) ? latestBackupOf(file) : firstBackupOf(file);
  replaceFile(backup, bytes);
  // Earlier releases kept every backup, by number.
  for (let n = 2; fs.existsSync(`${firstBackupOf(file)}-${n}`); n++) removeFile(`${firstBackupOf(file)}-${n}`);
  return backup;
}
