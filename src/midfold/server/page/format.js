// Numbers and times, as people read them.

const UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];
const DAY = { day: "numeric", month: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const grouped = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => grouped.format(value);

export const compact = (value) => short.format(value).replace("K", "k");

export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export function duration(ns, digits = 3) {
  const [size, unit] = UNITS.find(([size]) => Math.abs(ns) >= size) ?? [1, "ns"];
  return ns ? `${Number((ns / size).toPrecision(digits))} ${unit}` : "0";
}

export function moment(milliseconds, { seconds = false } = {}) {
  const date = new Date(milliseconds);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], {
    ...DAY,
    year,
    ...CLOCK,
    second: seconds ? "2-digit" : undefined,
  });
}
