import { clock } from '../../base/clock.ts';
import { UsageError } from '../../base/errors.ts';
import { parseDuration, tidy } from '../../base/units.ts';

type Edge = 'first' | 'last';

const CLOCK_AT = { first: ['0', '0', '0', '.0'], last: ['23', '59', '59', '.999'] };

const DAY_AND_TIME =
  /^(?:(today|yesterday)|(\d{4})[-/](\d\d?)[-/](\d\d?))?(?:^|$|[ t]| at )(?:(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(am|pm)? ?(z|utc|[+-]\d\d:?\d\d)?)?$/;

/** The first or last instant of the time that `text` names: a day lasts until midnight, and a minute for all its seconds. */
export function parseWhen(text: string, now = new Date(clock.now()), edge: Edge = 'last'): number {
  const typed = tidy(text);
  const ago = typed === 'now' ? 0 : parseDuration(typed.replace(/ ago$/, '').replace(/^an? /, '1 '));
  const time = ago === undefined ? typed && onTheCalendar(typed, now, edge) : now.getTime() - ago;
  if (typeof time === 'number') return time;
  const problem = /^\d\d?[./-]\d\d?\b/.test(typed)
    ? 'is ambiguous: day and month could be either way round'
    : `is not ${edge === 'last' ? 'a snapshot number or ' : ''}a time`;
  throw new UsageError(`"${text}" ${problem}`, [
    `Accepted: ${edge === 'last' ? '7, ' : ''}10m, "2h ago", yesterday, "yesterday 18:00", 20:00, 2026-09-19, "2026-09-19 20:00".`,
  ]);
}

function onTheCalendar(typed: string, now: Date, edge: Edge): number | undefined {
  const match = DAY_AND_TIME.exec(typed);
  if (!match) return undefined;
  const [, word, year, month, day, , , , , half, zone] = match;
  const [hour, minute, second, fraction] = CLOCK_AT[edge].map((unsaid, i) => match[5 + i] ?? unsaid);
  const date = year ? new Date(Number(year), Number(month) - 1, Number(day)) : new Date(now);
  if (word === 'yesterday') date.setDate(date.getDate() - 1);
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  const isReal = !year || (date.getMonth() === Number(month) - 1 && date.getDate() === Number(day));
  if (!isReal || Number(hour) > (half ? 12 : 23) || Number(minute) > 59 || Number(second) > 59) return undefined;
  const clock = [hours, Number(minute), Number(second), Math.round(Number(fraction) * 1000)] as const;
  if (zone) {
    const [, sign = '+', zoneHours = 0, zoneMinutes = 0] = /([+-])(\d\d):?(\d\d)/.exec(zone) ?? [];
    const offset = Number(`${sign}1`) * (Number(zoneHours) * 60 + Number(zoneMinutes)) * 60_000;
    return Date.UTC(date.getFullYear(), date.getMonth(), date.getDate(), ...clock) - offset;
  }
  date.setHours(...clock);
  // A bare time that has not come yet today means yesterday's.
  if (!word && !year && date.getTime() - now.getTime() >= 60_000) date.setDate(date.getDate() - 1);
  return date.getTime();
}
