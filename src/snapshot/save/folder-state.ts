import type { LiveFolder } from '../../store/manifest.ts';
import { plantMarker } from '../marker.ts';
import { QUIET_MS, type Verdicts } from './classify-changes.ts';
import type { Survey } from './survey.ts';

const MAX_VACANT_HOMES = 4;

/** What the next snapshot says of a surveyed home. Plants its marker when that is safe. */
export function nextHome({ home, isNew, marker, found }: Survey, { lost }: Verdicts, now: number): LiveFolder {
  const justBroke = home.marker !== undefined && marker === undefined;
  const wipedAt = lost.length > 0 || justBroke ? now : home.wipedAt;
  // A marker planted while a sweep is still going would make the rest of the sweep look like deletions.
  const mayPlant = isNew || (found.length > 0 && Math.abs(now - (wipedAt ?? 0)) >= QUIET_MS);
  return { ...home, wipedAt, marker: (marker ?? (mayPlant ? plantMarker(home.dir) : undefined))?.stamp };
}

/** A session that gets a new temp folder each day must not remember them all. The first stays: it is the project's own. */
export function mergeHomes(known: LiveFolder[], surveyed: LiveFolder[]): LiveFolder[] {
  const homes = [...new Map([...known, ...surveyed].map((home) => [home.id, home])).values()];
  const isVacant = (home: LiveFolder): boolean =>
    known.includes(home) || (home.held === 0 && home.lost > 0 && !home.marker);
  const dropped = homes.slice(1).filter(isVacant).slice(0, -MAX_VACANT_HOMES);
  return homes.filter((home) => !dropped.includes(home));
}
