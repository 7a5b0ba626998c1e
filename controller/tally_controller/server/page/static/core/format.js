// Times, durations and counts, as a person would write them. Times are the browser's own.

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

const two = (number) => String(number).padStart(2, "0");

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** The two largest units, or tenths of a second while those matter. */
export function span(milliseconds) {
  const seconds = Math.max(0, milliseconds / 1000);
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))}s`;
  let rest = Math.round(seconds);
  const parts = [];
  for (const [unit, size] of UNITS) {
    if (rest >= size || parts.length) parts.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return parts
    .slice(0, 2)
    .filter((part) => !part.startsWith("0"))
    .join(" ");
}

export const lasted = (from, to) => (from ? span(new Date(to ?? Date.now()) - new Date(from)) : "");

export function relative(time) {
  const ahead = new Date(time) - Date.now();
  const [rough] = span(Math.round(Math.abs(ahead) / 1000) * 1000).split(" ");
  return ahead > 1000 ? `in ${rough}` : `${rough} ago`;
}

export function clock(time, { precise = false } = {}) {
  const date = new Date(time);
  const fraction = precise ? `.${String(date.getMilliseconds()).padStart(3, "0")}` : "";
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":") + fraction;
}

export function moment(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${clock(date)}`;
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
