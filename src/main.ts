#!/usr/bin/env node
import { reportError } from './cli/output.ts';

const OWN_COMMANDS = ['save', 'restore', 'snapshots', 'setup'];
const OWN_LONE_FLAGS = ['--help', '-h', '--version'];

/** Each branch loads only what it needs: the wrapper and the hook are on the path of every launch. */
async function main(words: string[]): Promise<number> {
  const [first = '', second] = words;
  if (first === 'setup' && second === 'on-hook') return (await import('./cli/commands/on-hook.ts')).onHook();
  const isOwn = OWN_COMMANDS.includes(first) || (words.length === 1 && OWN_LONE_FLAGS.includes(first));
  return isOwn
    ? (await import('./cli/program.ts')).runCommand(words)
    : (await import('./cli/commands/claude.ts')).claude(words);
}

main(process.argv.slice(2))
  .catch(reportError)
  .then((code) => process.exit(code));
