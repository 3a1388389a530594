import fs from 'node:fs';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { OWN_PREFIX, onDisk } from '../base/names.ts';
import { isTrustedFolder, looksLikeLiveFolder } from '../claude/folders.ts';
import { metadataOf } from '../claude/metadata.ts';
import { readMarker } from '../snapshot/marker.ts';
import { isCurrent } from '../store/entry.ts';
import { History } from '../store/history.ts';
import type { Manifest } from '../store/manifest.ts';
import { SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { defaultFolder } from './folders.ts';

export type LiveState = 'intact' | 'partly gone' | 'gone';

/** The folder that the session last used, if that still exists, and otherwise where a restore would put it. */
export function liveFolder(context: Context, id: string, manifest: Manifest): string {
  const remembered = manifest.homes.map(({ dir }) => dir).filter((dir) => looksLikeLiveFolder(dir, id));
  const announced = remembered.filter((dir) => metadataOf(manifest).announced?.startsWith(dir));
  return (
    [...announced, ...remembered].find((dir) => fs.existsSync(dir) && isTrustedFolder(dir)) ??
    defaultFolder(context, id, manifest)
  );
}

/** Reads the listing only when the marker and a count of the files leave doubt. */
export async function liveState(context: Context, id: string, manifest: Manifest): Promise<LiveState> {
  const dir = liveFolder(context, id, manifest);
  if (!fs.existsSync(dir)) return 'gone';
  const files = countFiles(dir);
  if (files === 0) return manifest.files === 0 ? 'intact' : 'gone';
  const home = manifest.homes.find((known) => known.dir === dir);
  if (files === manifest.files && home?.lost === 0 && home.marker && home.marker === readMarker(dir)?.stamp)
    return 'intact';

  const { entries } = await new History(new SessionStore(context.store, id)).listing(manifest);
  // A session can be spread over several folders, as after `-w`.
  const dirs = [
    dir,
    ...manifest.homes.map((known) => known.dir).filter((other) => other !== dir && looksLikeLiveFolder(other, id)),
  ];
  const isPresent = (path: string): boolean =>
    dirs.some((root) => bestEffort(() => lstatIfPresent(onDisk(`${root}/${path}`))));
  const saved = entries.filter((entry) => isCurrent(entry) && entry.type !== 'dir');
  const present = saved.filter(({ path }) => isPresent(path)).length;
  return present === saved.length ? 'intact' : present === 0 ? 'gone' : 'partly gone';
}

function countFiles(dir: string): number {
  let files = 0;
  for (const item of bestEffort(() => fs.readdirSync(dir, { withFileTypes: true })) ?? []) {
    if (!item.name.startsWith(OWN_PREFIX)) files += item.isDirectory() ? countFiles(`${dir}/${item.name}`) : 1;
  }
  return files;
}
