import { clock } from './clock.ts';

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const WEEK = 7 * DAY;

/** `2GB` is decimal; `2GiB` and `2G` are binary. */
export function parseSize(text: string): number | undefined {
  const [, amount, prefix, suffix] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?b?)|b|bytes?)?$/.exec(tidy(text)) ?? [];
  if (!amount) return undefined;
  return Math.round(Number(amount) * (suffix === 'b' ? 1000 : 1024) ** (prefix ? 'kmgt'.indexOf(prefix) + 1 : 0));
}

export function formatSize(bytes: number): string {
  let power = 0;
  while (power < 4 && bytes / 1024 ** power >= 999.5) power++;
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 9.95 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

const DURATIONS: [RegExp, number][] = [
  [/^s(ec(ond)?s?)?$/, SECOND],
  [/^m(in(ute)?s?)?$/, MINUTE],
  [/^h((ou)?rs?)?$/, HOUR],
  [/^d(ays?)?$/, DAY],
  [/^w((ee)?ks?)?$/, WEEK],
  [/^mo(nths?)?$/, 30 * DAY],
  [/^y((ea)?rs?)?$/, 365 * DAY],
];

/** `10m`, `2 hours`, `1h30m`, in milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (!/^(\d+(\.\d+)? ?[a-z]+ ?)+$/.test(tidy(text))) return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of tidy(text).matchAll(/([\d.]+) ?([a-z]+)/g)) {
    const length = DURATIONS.find(([name]) => name.test(unit))?.[1];
    if (!length) return undefined;
    total += Number(amount) * length;
  }
  return total;
}

export const ERASING_AGE_FORM = 'an age such as "90d", "6mo" or "30min" (a bare m is ambiguous: minutes or months)';

/** For an age past which things are erased, where `1M` must not turn a month into a minute. */
export const parseErasingAge = (text: string): number | undefined =>
  /\d ?m(?![a-z])/.test(tidy(text)) ? undefined : parseDuration(text);

export function formatAge(time: number): string {
  const age = Math.max(0, clock.now() - time);
  if (age < MINUTE) return `${Math.floor(age / SECOND)}s ago`;
  if (age < HOUR) return `${Math.floor(age / MINUTE)}m ago`;
  return age < 2 * DAY ? `${Math.floor(age / HOUR)}h ago` : `${Math.floor(age / DAY)}d ago`;
}

export const isoTime = (time: number): string => new Date(time).toISOString();

/** Local time, in a form that `--at` accepts. */
export const localTime = (time: number): string =>
  isoTime(time - new Date(time).getTimezoneOffset() * MINUTE)
    .slice(0, 19)
    .replace('T', ' ');

export const tidy = (text: string): string => text.trim().toLowerCase().replace(/\s+/g, ' ');
