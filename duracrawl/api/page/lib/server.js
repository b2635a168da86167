// Talking to the server that served this page. Paths are relative, so it also works under a proxy's prefix.

import { queryOf } from "./address.js";
import { shared } from "./ui.js";

export const isAway = shared(false);
/** While the server wants a token: whether it refused one, and the function that takes the next. */
export const signIn = shared(null);

export const crawlPath = (id, rest) => `crawls/${encodeURIComponent(id)}${rest ? `/${rest}` : ""}`;
export const schedulePath = (name, rest) => `schedules/${encodeURIComponent(name)}${rest ? `/${rest}` : ""}`;

const failure = (message, status) => Object.assign(new Error(message), { status });

export async function request(path, options = {}) {
  const { method = "GET", body, query = {}, signal } = options;
  const token = sessionStorage.getItem("token");
  const headers = {
    "content-type": "application/json",
    ...(token && { authorization: `Bearer ${token}` }),
    ...options.headers,
  };
  const response = await fetch(path + queryOf(query), {
    method,
    headers,
    signal,
    body: body && JSON.stringify(body),
  }).catch((error) => {
    if (signal?.aborted) throw error;
    isAway.set(true);
    throw failure("The server does not answer.", 0);
  });
  isAway.set(false);
  if (response.status === 401) {
    if (token === sessionStorage.getItem("token")) await nextToken(Boolean(token));
    return request(path, options);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw failure(detail ?? `The server answered with HTTP ${response.status}.`, response.status);
}

export const get = async (path, query, signal) => (await request(path, { query, signal })).json();

export async function send(method, path, body, headers) {
  const response = await request(path, { method, body, headers });
  return response.status === 204 ? null : response.json();
}

/** The first `limit` objects of a stream of JSON lines. The rest is not sent. */
export async function firstLines(path, query, limit, signal) {
  const reader = (await request(path, { query, signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  const lines = [""];
  for (let part; lines.length <= limit && !(part = await reader.read()).done;)
    lines.push(...(lines.pop() + part.value).split("\n"));
  await reader.cancel();
  return lines
    .slice(0, -1)
    .slice(0, limit)
    .map((line) => JSON.parse(line));
}

/** An address that the browser can load by itself, without the token. */
export const fileAddress = async (path, query) =>
  (await send("POST", "downloads", { address: `/${path}${queryOf(query)}` })).address.slice(1);

/** The browser writes the file to disk as it comes. It would hide a refusal, so `check` first asks for the beginning. */
export async function download(path, query, { check = true } = {}) {
  if (check) await (await request(path, { query })).body.cancel();
  Object.assign(document.createElement("a"), { href: await fileAddress(path, query), download: "" }).click();
}

let described;
export const openApi = async () => (described ??= await get("openapi.json"));

let asking;
function nextToken(wasRefused) {
  return (asking ??= new Promise((resolve) => {
    const take = (token) => {
      sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
      asking = null;
      signIn.set(null);
      resolve();
    };
    signIn.set({ wasRefused, take });
  }));
}
