// Under the macOS emulation a sandbox's PATH has only these, so that a test which needs a Linux tool fails here too.
import fs from 'node:fs';
import path from 'node:path';
import { findProgram, REPO } from './sandbox.mjs';

const OF_THE_SYSTEM = `[ awk basename bash cat chmod cksum cmp cp cut date dd df diff dirname du echo env expr false find
  git grep gzip head hostname id kill ln ls lsof mkdir mkfifo mktemp mount mv nice nohup od perl printf ps pwd python3
  readlink realpath rm rmdir sed seq sh shasum sleep sort sqlite3 stty tail tar tee test touch tr true tty uname uniq wc
  which xargs xxd yes zip zsh`;
/** What the workflow installs there. */
const FROM_HOMEBREW = 'fish jq pzstd tmux zstd';

export const MAC_PROGRAMS = 'node_modules/.cache/mac-programs';

export function linkMacPrograms() {
  const dir = path.join(REPO, MAC_PROGRAMS);
  fs.rmSync(dir, { recursive: true, force: true });
  fs.mkdirSync(dir, { recursive: true });
  for (const name of `${OF_THE_SYSTEM} ${FROM_HOMEBREW}`.split(/\s+/).filter(findProgram))
    fs.symlinkSync(findProgram(name), path.join(dir, name));
}
