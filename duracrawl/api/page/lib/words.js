// Numbers, times and messages as people read them.

import { CHOICES, LABELS } from "../forms/layout.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
// Where the page does what a command does. The other commands are the operator's, and keep their names.
const PLACES = {
  update: "Settings",
  reparse: "Reparse",
  resume: "Resume",
  cancel: "Cancel",
  delete: "Delete",
  retry: "Retry",
  list: "Crawls",
  sites: "Sites",
  diff: "Changes",
  "schedule list": "Schedules",
  "schedule update": "Edit",
};

export const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
export const countOf = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** Without its scheme, and with letters for their escapes. What cannot be seen stays escaped. */
export const shownUrl = (url) =>
  url.replace(/^https?:\/\//, "").replace(/%[C-F][0-9A-F](?:%[89AB][0-9A-F])+/gi, (escapes) => {
    const letter = new URLSearchParams(`a=${escapes}`).get("a");
    return /^(?!\p{DI})[\p{L}\p{M}\p{N}]$/u.test(letter) ? letter : escapes;
  });
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
export const valueText = (value) =>
  value == null
    ? ""
    : Array.isArray(value)
      ? value.map(valueText).join(", ")
      : typeof value === "object"
        ? JSON.stringify(value)
        : String(value);

export function duration(seconds, mostParts = 2) {
  if (seconds < 10) return `${number(seconds)}s`;
  let left = Math.round(seconds);
  const amounts = UNITS.map(([unit, size]) => [Math.floor(left / size), unit, (left %= size)]);
  const first = amounts.findIndex(([amount]) => amount);
  return amounts
    .slice(first, first + mostParts)
    .filter(([amount]) => amount)
    .map(([amount, unit]) => amount + unit)
    .join(" ");
}

export const exactDuration = (seconds) => (Number.isInteger(seconds) ? duration(seconds, UNITS.length) : `${seconds}s`);

export function when(iso) {
  const time = new Date(iso);
  const year = time.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return time.toLocaleString([], {
    year,
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: "2-digit",
  });
}

export function until(iso) {
  const seconds = (Date.parse(iso) - Date.now()) / 1000;
  return `${when(iso)} (${seconds < 1 ? "now" : `in ${duration(Math.round(seconds))}`})`;
}

export const flagsIn = (message) =>
  [...message.matchAll(/(?<![\w'/=-])--([a-z][a-z-]*)/g)].map(([, flag]) => flag.replaceAll("-", "_"));

/** The server words its messages for the command line. This names the page's fields and buttons instead. */
export function inPageWords(message) {
  const label = (name, otherwise) => (Object.hasOwn(LABELS, name) ? `“${LABELS[name]}”` : otherwise);
  const command = (text) => {
    const name = Object.keys(PLACES).find((each) => new RegExp(`^\`crawl ${each}\\b`).test(text));
    const fields = flagsIn(text)
      .map((flag) => label(flag))
      .filter(Boolean);
    return name ? [fields.join(" or "), `“${PLACES[name]}”`].filter(Boolean).join(" under ") : text;
  };
  return (message ?? "")
    .replace(/ or DURACRAWL_WEBHOOK_SECRET\..*/, ".")
    .replace(/has another (?=--)/, "differs in ")
    .replace(/--scope (prefix|host|domain|page)\b/g, (_, kind) => `the scope “${CHOICES.scope[kind]}”`)
    .replace(/^([a-z_]+)(?=: | takes )/, (name) => label(name, name))
    .replace(/`crawl [^`]*`|(?<![\w'/=-])--([a-z][a-z-]*)/g, (text, flag) =>
      flag ? label(flag.replaceAll("-", "_"), text) : command(text),
    );
}
