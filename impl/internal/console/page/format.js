// Puts numbers, sizes and times in words.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

export const count = n => whole.format(Math.round(n ?? 0));

export const compact = n => short.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

export const rate = n => `${compact(n ?? 0)}/s`;

export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

export function bytes(n = 0) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  let unit = 0;
  for (; n >= 1024 && unit < units.length - 1; unit++) n /= 1024;
  return `${unit > 0 && n < 10 ? Number(n.toFixed(1)) : Math.round(n)} ${units[unit]}`;
}

const secondsIn = {d: 86400, h: 3600, m: 60, s: 1, ms: 0.001};

// duration gives the two largest units, such as "3h 20m".
export function duration(seconds) {
  const parts = [];
  for (const [unit, size] of Object.entries(secondsIn)) {
    const n = Math.floor(seconds / size + 1e-9);
    if (n > 0 || parts.length > 0) parts.push(n > 0 ? `${n}${unit}` : '');
    seconds -= n * size;
  }
  return parts.slice(0, 2).join(' ').trim() || '0s';
}

// parseDuration returns the seconds in text such as "90s" or "1.5h", and 0 for none.
export function parseDuration(text) {
  if (text.trim() === '') return 0;
  const [, number, unit] = /^\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*$/.exec(text) ?? [];
  if (!unit) throw new Error(`“${text}” is not a duration. Write a number and a unit, such as 30s, 10m or 7d.`);
  return number * secondsIn[unit];
}

const clockFormat = new Intl.DateTimeFormat('en', {hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23'});

// clock gives the time of day, with the date before it unless that is today's.
export function clock(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return '';
  const day = date.toDateString() === new Date().toDateString() ? '' : `${date.toLocaleDateString('en-CA')} `;
  return day + clockFormat.format(date);
}

// peerName is a client's own label, or else the start of its ID.
export const peerName = (name, id) => name || id.slice(0, 8);
