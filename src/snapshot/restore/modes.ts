import type { Entry } from '../../store/entry.ts';

/**
 * Windows reports 0666 for folders and files alike. Elsewhere nobody could enter such a folder, and anybody could write
 * to such a file. A tree is known to come from there by its top folders.
 */
export function withUsableModes(entries: Entry[]): Entry[] {
  const isFromWindows = entries.some(({ type, mode, path }) => type === 'dir' && mode === 0o666 && !path.includes('/'));
  if (!isFromWindows) return entries;
  return entries.map((entry) => {
    if (entry.type === 'link') return entry;
    return { ...entry, mode: entry.type === 'dir' ? 0o700 : entry.mode & 0o755 };
  });
}
