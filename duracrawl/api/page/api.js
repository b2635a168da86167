// Talking to the server that served this page.

let signingIn = null;

export async function request(path, { method = "GET", body, query = {} } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`${path}?${parameters}`, { method, headers, body: body && JSON.stringify(body) });
  if (response.status === 401) {
    if (token === sessionStorage.getItem("token")) await (signingIn ??= askForToken());
    return request(path, { method, body, query });
  }
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).detail ?? `HTTP ${response.status}`);
  return response;
}

export const json = async (path, options) => (await request(path, options)).json();

/** The first `limit` objects of a stream of JSON lines. */
export async function jsonLines(path, options, limit) {
  const reader = (await request(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let part; text.split("\n").length <= limit && !(part = await reader.read()).done; ) text += part.value;
  await reader.cancel();
  return text.split("\n").slice(0, -1).slice(0, limit).map((line) => JSON.parse(line));
}

function askForToken() {
  const dialog = document.getElementById("sign-in");
  const input = dialog.querySelector("input");
  if (sessionStorage.getItem("token")) dialog.querySelector("p").textContent = "That token was refused.";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      sessionStorage.setItem("token", input.value.replace(/[^!-~]/g, ""));
      [input.value, signingIn] = ["", null];
      resolve();
    };
  });
}
