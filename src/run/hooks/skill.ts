// What the model is told of its scratchpad's history: by a skill where the plugin is loaded, and otherwise in one line.

export const HISTORY_LINE =
  'Your scratchpad has a history: if you overwrite or delete a file there, `cr snapshots log this FILE` lists its saved versions, and `cr restore this FILE --at N --force` brings one back.';

/** By name. Only the description is in the model's context until it opens the skill. */
export const SKILLS = {
  'scratchpad-history': `---
name: scratchpad-history
description: Your scratchpad is saved every few seconds, so use this to get back a file there that was overwritten, damaged or deleted.
user-invocable: false
---

\`cr\` keeps earlier versions of this session's scratchpad and task output. It keeps no files of the project.
\`this\` means your own session, FILE is a path in the scratchpad, and N is a number from the log.

| To | Run |
|---|---|
| List a file's versions | \`cr snapshots log this FILE\` |
| List the files of a snapshot | \`cr snapshots ls this --at N\` |
| Read a version | \`cr snapshots cat this FILE --at N\` |
| Compare a snapshot with the files as they are | \`cr snapshots diff this N --patch\` |
| Bring a version back | \`cr restore this FILE --at N --force\` |

The restore first saves what it replaces, so it can be undone in the same way. Always name the file: without one, the
whole folder goes back. A version that lasted under a few seconds may not have been saved.
`,
};
