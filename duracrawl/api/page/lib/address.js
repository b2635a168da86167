// Every view has an address: #/crawls/ID/urls?state=failed. It is all that decides what is shown.

import { notice } from "./notices.js";
import { shared } from "./ui.js";

export const place = shared(readAddress());

export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return query && `?${query}`;
}

export const address = (path, query = {}) =>
  `#/${path.filter(Boolean).map(encodeURIComponent).join("/")}${queryOf(query)}`;
export const crawlAddress = (id, tab, query) => address(["crawls", id, tab], query);

export function go(target, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", target);
  arrive();
}

/** The same view with other filters, from its first rows. */
export const filtered = (changes) => address(place.get().path, { ...place.get().query, at: null, ...changes });

function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const parts = path.split("/").filter(Boolean).map(decoded);
  const isBareId = path && !path.startsWith("/");
  return { path: isBareId ? ["crawls", ...parts] : parts, query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function arrive() {
  notice.set(null);
  place.set(readAddress());
}

addEventListener("hashchange", arrive);
