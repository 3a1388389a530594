import os from 'node:os';
import { writeTree } from '../../helpers/tree.js';

export const SETTINGS = {
  disableAutoMode: 'disable',
  permissions: { allow: ['Bash', 'Write', 'Edit', 'Read', 'EnterWorktree'] },
};

/** Points a sandbox's claude at the mock, with a dummy login (an API key gets no scratchpad) and nothing left to ask. */
export function goOffline(box, mock, trusted = [box.home]) {
  if (!process.env.CR_ISOLATED || Object.keys(os.networkInterfaces()).join() !== 'lo')
    throw new Error('the real claude runs only in isolation: use `npm run test:claude`');
  Object.assign(box.env, {
    ANTHROPIC_BASE_URL: mock.url,
    CLAUDE_CODE_OAUTH_TOKEN: 'dummy',
    DISABLE_AUTOUPDATER: '1',
    SHELL: '/bin/bash',
    TERM: 'xterm-256color',
  });
  const projects = Object.fromEntries(trusted.map((dir) => [dir, { hasTrustDialogAccepted: true }]));
  writeTree(box.home, {
    '.claude.json': JSON.stringify({ hasCompletedOnboarding: true, theme: 'dark', projects }),
    '.claude/settings.json': JSON.stringify(SETTINGS),
  });
}
