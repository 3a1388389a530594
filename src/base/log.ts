import fs from 'node:fs';
import path from 'node:path';
import { clock } from './clock.ts';
import { bestEffort } from './errors.ts';
import { PRIVATE_DIR, PRIVATE_FILE } from './files.ts';
import { ownFolders } from './places.ts';
import { printable } from './text.ts';

const MAX_LOG_BYTES = 1 << 20;

export const logFile = (): string => path.join(ownFolders().state, 'cr.log');

/** Where messages go while claude owns the terminal. */
export function log(message: string): void {
  bestEffort(() => {
    const file = logFile();
    fs.mkdirSync(path.dirname(file), PRIVATE_DIR);
    if ((fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) fs.renameSync(file, `${file}.old`);
    fs.appendFileSync(
      file,
      `${new Date(clock.now()).toISOString()} [${process.pid}] ${printable(message)}\n`,
      PRIVATE_FILE,
    );
  });
}
