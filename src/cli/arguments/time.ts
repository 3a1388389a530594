import { UsageError } from '../../base/errors.ts';
import { parseDuration, tidy } from '../../base/units.ts';

const DAY_AND_TIME =
  /^(?:(today|yesterday)|(\d{4})[-/](\d\d?)[-/](\d\d?))?(?:^|$|[ t]| at )(?:(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(am|pm)? ?(z|utc|[+-]\d\d:?\d\d)?)?$/;

/** The last instant of the time that `text` names: a day lasts until midnight, and a minute for all its seconds. */
export function parseWhen(text: string, now = new Date()): number {
  const typed = tidy(text);
  const ago = typed === 'now' ? 0 : parseDuration(typed.replace(/ ago$/, '').replace(/^an? /, '1 '));
  const time = ago === undefined ? typed && onTheCalendar(typed, now) : now.getTime() - ago;
  if (typeof time === 'number') return time;
  const problem = /^\d\d?[./-]\d\d?\b/.test(typed)
    ? 'is ambiguous: day and month could be either way round'
    : 'is not a snapshot number or a time';
  throw new UsageError(`"${text}" ${problem}`, [
    'Accepted: 7, 10m, "2h ago", yesterday, "yesterday 18:00", 20:00, 2026-09-19, "2026-09-19 20:00".',
  ]);
}

function onTheCalendar(typed: string, now: Date): number | undefined {
  const match = DAY_AND_TIME.exec(typed);
  if (!match) return undefined;
  const [, word, year, month, day, hour = '23', minute = '59', second = '59', fraction = '.999', half, zone] = match;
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
