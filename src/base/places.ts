import path from 'node:path';
import envPaths from 'env-paths';
import { fold } from './names.ts';

export interface Folders {
  store: string;
  configFile: string;
  /** The log and the notes on running sessions. Losing it loses no snapshot. */
  state: string;
}

export function ownFolders(): Folders {
  const paths = envPaths('cr', { suffix: '' });
  return {
    store: path.resolve(process.env.CR_STORE || paths.data),
    configFile: path.join(paths.config, 'config.json'),
    state: paths.log,
  };
}

/** One spelling for each place: the usual volumes of macOS and Windows ignore case, and those of macOS Unicode form. */
export const placeOf = (file: string, platform = process.platform): string =>
  platform === 'darwin' ? fold(file) : platform === 'win32' ? file.toLowerCase() : file;

export const isSamePlace = (a: string, b: string): boolean => path.relative(placeOf(a), placeOf(b)) === '';

export function isInside(child: string, parent: string): boolean {
  const relative = path.relative(placeOf(parent), placeOf(child));
  return relative.split(path.sep)[0] !== '..' && !path.isAbsolute(relative);
}
