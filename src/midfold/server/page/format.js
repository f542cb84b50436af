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
const FRACTION = { fractionalSecondDigits: 3 };
const SMALL = { maximumFractionDigits: 10 };
const grouped = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => grouped.format(value);

export const compact = (value) => short.format(value).replace("K", "k");

export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** In a recording with no clock, starts count the steps from 0. */
export const hasClock = (ns) => ns >= 1e6;

export function duration(ns, digits = 3) {
  if (ns === null) return "";
  const [size, unit] = UNITS.find(([size]) => Math.abs(ns) >= size) ?? [1, "ns"];
  return ns ? `${Number((ns / size).toPrecision(digits))} ${unit}` : "0";
}

export const dollars = (value) =>
  `$${value && value < 0.1 ? Number(value.toPrecision(2)).toLocaleString("en", SMALL) : value.toFixed(2)}`;

export const clock = (milliseconds) =>
  new Date(milliseconds).toLocaleTimeString([], { ...CLOCK, second: "2-digit", ...FRACTION });

/** The day is named once if both ends are in it. */
export function period(from, to) {
  const options = { ...dayOf(from), ...CLOCK, second: to - from < 3600e3 ? "2-digit" : undefined };
  return new Intl.DateTimeFormat([], options).formatRange(from, to);
}

export function moment(milliseconds, { day = true, time = true, seconds = false } = {}) {
  const second = seconds ? "2-digit" : undefined;
  const options = { ...(day && dayOf(milliseconds)), ...(time && { ...CLOCK, second }) };
  return new Date(milliseconds).toLocaleString([], options);
}

function dayOf(milliseconds) {
  const isThisYear = new Date(milliseconds).getFullYear() === new Date().getFullYear();
  return isThisYear ? DAY : { ...DAY, year: "numeric" };
}
