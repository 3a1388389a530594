// test-isolated.mjs SUITE [vitest arguments]: installs what a suite needs, and runs it with no network and no real /tmp.
import { spawnSync } from 'node:child_process';
import { linkMacPrograms, MAC_PROGRAMS } from './mac-programs.mjs';
import { installClaude, isolationProblem, OLD, PINNED, runIsolated } from './real-claude.mjs';
import { installWine, wineProblem } from './wine.mjs';

const SUITES = {
  claude: { install: () => [PINNED, OLD].map(installClaude) },
  windows: { problem: wineProblem, install: installWine },
  macos: {
    problem: () =>
      spawnSync('/usr/bin/python3', ['-c', 'import fusepy']).status !== 0 && 'it needs python3-fusepy and fuse3',
    // A Mac's TMPDIR is not under /tmp, where cr would warn about a store.
    env: { CR_TEST_PLATFORM: 'darwin', TMPDIR: '/mnt', CR_TEST_PROGRAMS: `/tmp/repo/${MAC_PROGRAMS}` },
    install: linkMacPrograms,
  },
};

const [name, ...args] = process.argv.slice(2);
const suite = SUITES[name];
const problem = isolationProblem() || suite.problem?.();
if (problem) {
  console.error(`NOT RUN on this machine: ${problem}.`);
  process.exit(process.env.CI ? 1 : 0);
}
suite.install?.();
const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--project', name, ...args];
process.exit(runIsolated(vitest, { stdio: 'inherit', env: suite.env }).status ?? 1);
