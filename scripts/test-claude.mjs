import { installClaude, isolationProblem, OLD, PINNED, runIsolated } from './real-claude.mjs';

const problem = isolationProblem();
if (problem) {
  console.error(`NOT RUN: this machine cannot isolate Claude Code: ${problem}.`);
  process.exit(process.env.CI ? 1 : 0);
}
for (const version of [PINNED, OLD]) installClaude(version);
process.exit(
  runIsolated(['node_modules/vitest/vitest.mjs', 'run', '--project', 'claude', ...process.argv.slice(2)]).status ?? 1,
);
