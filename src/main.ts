#!/usr/bin/env node

import { releaseMemory } from './base/release-memory.ts';

const OWN_COMMANDS = ['save', 'restore', 'snapshots', 'setup'];
const OWN_LONE_FLAGS = ['--help', '-h', '--version'];
const HEAP_FLAGS = '--semi-space-growth-factor=1 --heap-growing-percent=10';
const LONG_JOB_MS = 80;
const MICROS_TO_FILL_THE_HEAP = 100_000;

/** Each branch loads only what it needs: the wrapper and the hook are on the path of every launch. */
async function main(words: string[]): Promise<number> {
  const [first = '', second, ...rest] = words;
  if (first === 'setup' && second === 'on-hook') return (await import('./cli/commands/on-hook.ts')).onHook(rest);
  if (OWN_COMMANDS.includes(first)) setTimeout(limitHeapGrowth, LONG_JOB_MS).unref();
  if (first === 'setup' && second === 'watch') return (await import('./run/host/main.ts')).runHost(rest);
  // The alias from `cr setup shell` sets this, so that `claude --version` stays claude's.
  const isCalledClaude = process.env.CR_ALIAS === '1' || process.argv[1]?.endsWith('/claude') === true;
  delete process.env.CR_ALIAS;
  const isOwnFlag = !isCalledClaude && words.length === 1 && OWN_LONE_FLAGS.includes(first);
  return OWN_COMMANDS.includes(first) || isOwnFlag
    ? (await import('./cli/program.ts')).runCommand(words)
    : (await import('./cli/commands/claude.ts')).claude(words, isCalledClaude);
}

/** On a large tree V8 would grow its heap by some 100 MiB, to no gain. A flag slows the loading of modules, so it waits. */
async function limitHeapGrowth(): Promise<void> {
  (await import('node:v8')).default.setFlagsFromString(HEAP_FLAGS);
}

/** With a full heap, Node's exit can wait for ever on a compiler thread that itself waits for a garbage collection. */
async function exit(code: number): Promise<void> {
  if (process.cpuUsage().user > MICROS_TO_FILL_THE_HEAP) await releaseMemory();
  process.exit(code);
}

// Only code that loads after this gets source lines, which is why all of it is imported on demand.
if (process.env.CR_DEBUG) process.setSourceMapsEnabled(true);

main(process.argv.slice(2))
  .catch(async (error) => (await import('./cli/output.ts')).reportError(error))
  .then(exit);
