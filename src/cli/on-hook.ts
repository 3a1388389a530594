import { EXIT, messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { MiB, SECOND } from '../base/units.ts';
import { parseHookInput } from '../claude/hook-input.ts';
import { handleHook } from '../wrapper/hook.ts';
import { STDOUT, write } from './output.ts';

// The input of the prompt hook holds the whole prompt.
const MAX_INPUT_BYTES = 16 * MiB;
const INPUT_TIMEOUT = 5 * SECOND;

/** Always succeeds: any other exit would show an error in claude, or block the prompt. */
export async function onHook(): Promise<number> {
  try {
    write(STDOUT, await handleHook(parseHookInput(await readInput(), process.env)));
  } catch (error) {
    log(`ignored a hook's input: ${messageOf(error)}`);
  }
  return EXIT.done;
}

function readInput(): Promise<string> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    let bytes = 0;
    const timer = setTimeout(() => reject(new Error('it did not end')), INPUT_TIMEOUT);
    process.stdin.on('error', reject).on('data', (piece: Buffer) => {
      bytes += piece.length;
      if (bytes > MAX_INPUT_BYTES) reject(new Error('it is too large'));
      else pieces.push(piece);
    });
    process.stdin.on('end', () => {
      clearTimeout(timer);
      resolve(Buffer.concat(pieces).toString());
    });
  });
}
