import type { Config } from '../../base/config.ts';
import type { LiveFolder } from '../../store/manifest.ts';
import { sha256 } from '../../store/seal.ts';
import { type Marker, readMarker } from '../marker.ts';
import { exclusion, type IsExcluded, type Scan, scan } from '../scan.ts';

/** One look at one live folder. */
export interface Survey extends Scan {
  /** As the last snapshot knew it. */
  home: LiveFolder;
  isNew: boolean;
  /** Set only if the same marker was there before and after the scan. */
  marker: Marker | undefined;
  isExcluded: IsExcluded | undefined;
}

/** A folder that was never saved is left out until it holds more than empty top folders. */
export async function surveyFolders(known: LiveFolder[], dirs: string[], config: Config): Promise<Survey[]> {
  const isExcluded = await exclusion(config.exclude);
  const surveys: Survey[] = [];
  let nextId = Math.max(-1, ...known.map((home) => home.id)) + 1;
  for (const dir of [...new Set(dirs)].sort()) {
    const before = readMarker(dir);
    const scanned = await scan(dir, 2 * config.maxEntries + 1000, isExcluded);
    const marker = before?.stamp === readMarker(dir)?.stamp ? before : undefined;
    const home = known.find((candidate) => candidate.dir === dir);
    const hasContent =
      scanned.unknown.size > 0 || scanned.found.some(({ type, path }) => type !== 'dir' || path.includes('/'));
    if (!home && !hasContent) continue;
    surveys.push({
      ...scanned,
      home: home ?? { id: nextId++, dir, held: 0, lost: 0 },
      isNew: !home,
      marker,
      isExcluded,
    });
  }
  return surveys;
}

/**
 * Equal fingerprints mean that a save has nothing to do, which it then knows without reading a listing.
 * The markers are given later, since a save may plant them.
 */
export function fingerprintOf(surveys: Survey[], config: Config): (markers: (string | undefined)[]) => string {
  const parts = surveys.map(({ home, found, skipped }) => {
    const numbers = new Float64Array(found.length * 5);
    let at = 0;
    for (const { type, mode, size, mtime, ctime, inode } of found) {
      numbers[at++] = mode;
      numbers[at++] = size;
      numbers[at++] = mtime;
      numbers[at++] = type === 'dir' ? 0 : ctime;
      numbers[at++] = type === 'dir' ? 0 : inode;
    }
    return [
      home.dir,
      skipped,
      sha256(JSON.stringify(found.map(({ path }) => path))),
      sha256(new Uint8Array(numbers.buffer)),
    ];
  });
  return (markers) =>
    sha256(JSON.stringify([parts, markers, config.maxFileSize, config.maxSessionSize, config.maxEntries]));
}
