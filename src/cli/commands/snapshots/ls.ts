import { byPath } from '../../../base/names.ts';
import { formatSize, isoTime, localTime } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { selectEntries, withPastedPath } from '../../arguments/paths.ts';
import { resolveSession } from '../../arguments/session.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, printJson } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'MODE' },
  { title: 'SIZE', alignRight: true },
  { title: 'MODIFIED' },
  { title: 'PATH' },
];

export async function ls(
  context: Context,
  options: { at?: string; json?: boolean },
  name: string,
  paths: string[],
): Promise<number> {
  const sessionStore = resolveSession(context, name);
  const opened = await openSnapshot(sessionStore, options.at);
  const entries = (await selectEntries(opened, withPastedPath(name, paths)))
    .toSorted(byPath)
    .map(({ path, type, size, mode, mtime, target, salvaged = false }) => ({
      path,
      type,
      size,
      mode: mode.toString(8).padStart(4, '0'),
      modified: type === 'dir' ? undefined : mtime / 1000,
      target,
      salvaged,
    }));
  if (options.json) {
    const rows = entries.map((entry) => ({
      ...entry,
      modified: entry.modified === undefined ? undefined : isoTime(entry.modified),
    }));
    printJson({ id: sessionStore.id, snapshot: opened.manifest.number, entries: rows });
  } else {
    const rows = entries.map(({ path, type, size, mode, modified, target, salvaged }) => [
      mode,
      type === 'file' ? formatSize(size) : '',
      modified === undefined ? '' : localTime(modified),
      path + { dir: '/', link: ` -> ${target}`, file: salvaged ? ' (salvaged)' : '' }[type],
    ]);
    await printTable(COLUMNS, rows);
  }
  return exitCodeFor(opened.problems);
}
