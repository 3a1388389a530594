import path from 'node:path';
import envPaths from 'env-paths';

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

export function isInside(child: string, parent: string): boolean {
  const relative = path.relative(parent, child);
  return relative.split(path.sep)[0] !== '..' && !path.isAbsolute(relative);
}
