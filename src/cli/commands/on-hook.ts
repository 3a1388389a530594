import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { CrError, codeOf, EXIT, messageOf } from '../../base/errors.ts';
import { sleep } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { MiB, SECOND } from '../../base/units.ts';
import { parseHookInput } from '../../claude/hook-input.ts';
import { HOOK_PROBE } from '../../run/hooks/command.ts';
import { handleHook } from '../../run/hooks/handler.ts';
import { ownScript } from '../../session/context.ts';
import { STDOUT, write } from '../output.ts';

// The input of the prompt hook holds the whole prompt.
const MAX_INPUT_BYTES = 16 * MiB;
const INPUT_TIMEOUT = 5 * SECOND;

/** Always succeeds: any other exit would show an error in claude, or block the prompt. */
export async function onHook([flag, store]: string[]): Promise<number> {
  if (flag === '--store' && store) process.env.CR_STORE ||= store;
  try {
    const input = await readInput();
    write(STDOUT, input === HOOK_PROBE ? ownScript() : await handleHook(parseHookInput(input, process.env)));
  } catch (error) {
    log(`ignored a hook's input: ${messageOf(error)}`);
  }
  return EXIT.done;
}

/** process.stdin would cost each hook the loading of Node's network modules. */
async function readInput(): Promise<string> {
  const buffer = Buffer.allocUnsafe(MAX_INPUT_BYTES);
  const end = clock.now() + INPUT_TIMEOUT;
  for (let filled = 0; filled < buffer.length; ) {
    try {
      const count = fs.readSync(0, buffer, filled, buffer.length - filled, null);
      if (count === 0) return buffer.toString('utf8', 0, filled);
      filled += count;
    } catch (error) {
      if (codeOf(error) === 'EOF') return buffer.toString('utf8', 0, filled);
      if (codeOf(error) !== 'EAGAIN' || clock.now() > end) throw error;
      await sleep(1);
    }
  }
  throw new CrError('it is too large');
}
