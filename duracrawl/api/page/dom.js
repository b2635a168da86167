// Building the page. Strings only ever become text nodes, so nothing that a site wrote can be markup.

const SVG_TAGS = new Set(["svg", "path", "line"]);

/** element("a.button", {href}, "text", child, ...). Children that are false, null or "" are left out. */
export function element(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(rest[0]?.constructor === Object ? rest.shift() : {})) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  return fill(node, rest);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Fills a node only when its facts have changed, so that focus, hover and selected text survive a refresh. */
export function redraw(node, facts, draw) {
  const key = JSON.stringify(facts);
  if (node.drawnFor !== key) fill(node, draw());
  node.drawnFor = key;
}

export const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
export const countOf = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const when = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const badge = (state) => element(`span.badge.${state}`, state);
export const empty = (text) => element("p.empty", text);
export const tags = (labels) => Object.entries(labels).map(([name, value]) => element("span.tag", `${name}=${value}`));
export const withoutScheme = (url) => url.replace(/^https?:\/\//, "");

export function duration(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours) return `${hours}h${minutes ? ` ${minutes}m` : ""}`;
  return minutes ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${number(seconds)}s`;
}

export function outsideLink(url, text) {
  return /^https?:\/\//.test(url ?? "") && element("a", { href: url, target: "_blank", rel: "noreferrer" }, `${text} ↗`);
}
