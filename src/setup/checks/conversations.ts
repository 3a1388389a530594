import { count, someIds } from '../../base/text.ts';
import type { Context } from '../../session/context.ts';
import { conversationFacts } from '../../session/conversation/expiry.ts';
import type { Finding } from './finding.ts';

export function conversationFindings(context: Context): Finding[] {
  const name = 'conversation';
  if (context.config.keepConversations === 'unknown')
    return [{ name, detail: 'neither saved nor erased until the settings can be read' }];
  const { keeping, days = 0, setBy, vanishedEarly } = conversationFacts(context);
  const whose = setBy === 'managed' ? "your organisation's" : 'your';
  const detail = {
    never: 'not saved, as the settings ask',
    always: `saved with the files, and kept after claude's clean-up; "keepConversations": false turns that off`,
    'until expiry': `saved with the files, and erased after ${count(days, 'day')} unused, by ${whose} cleanupPeriodDays`,
  }[keeping];
  const vanished = `the store still has ${count(vanishedEarly.length, 'conversation')} that claude no longer has (${someIds(vanishedEarly, 10)}); \`cr snapshots forget ID --conversation\` erases one`;
  return [{ name, detail }, ...(vanishedEarly.length > 0 ? [{ name, detail: vanished }] : [])];
}
