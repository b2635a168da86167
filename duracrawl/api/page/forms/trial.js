// Trying a form's selectors on one page, before anything is started.

import { send } from "../lib/server.js";
import { html, useId, useState } from "../lib/ui.js";
import { inPageWords } from "../lib/words.js";
import { Callout } from "../parts/bits.js";
import { Content } from "../parts/values.js";
import { seedsIn } from "./fields.js";

export function Trial({ api, form }) {
  const id = useId();
  const [url, setUrl] = useState("");
  const [outcome, setOutcome] = useState(null);
  const seed = seedsIn(form.values.seeds)[0];
  const known = api.components.schemas.OnePage.properties;
  const body = {
    ...Object.fromEntries(Object.entries(form.body()).filter(([name]) => name in known)),
    url: url.trim() || seed,
  };
  const asked = JSON.stringify(body);

  async function onSubmit(event) {
    event.preventDefault();
    if (outcome?.isBusy) return;
    setOutcome({ ...outcome, isBusy: true });
    setOutcome({
      asked,
      ...(await send("POST", "get", body).then(
        (page) => ({ page }),
        (error) => ({ error }),
      )),
    });
  }
  const { page, error, isBusy = false } = outcome ?? {};
  return html`<section class="card padded trial" aria-labelledby=${id}>
    <h2 id=${id}>Try it on one page</h2>
    <p class="muted">See the text, fields and items that these settings find. Nothing is stored.</p>
    <form class="together" onSubmit=${onSubmit}>
      <input
        aria-label="Page to try"
        placeholder=${seed ?? "The first seed, or another page"}
        required=${!seed}
        value=${url}
        onInput=${({ target }) => setUrl(target.value)}
        spellcheck=${false}
        autocapitalize="off"
      />
      <button aria-disabled=${isBusy}>${isBusy ? "Fetching…" : "Try"}</button>
    </form>
    <div role="status">
      ${error && outcome.asked === asked && html`<${Callout} kind="bad">${inPageWords(error.message)}<//>`}
      ${page && outcome.asked !== asked && html`<${Callout}>The settings have changed since this was tried.<//>`}
      ${page?.notes.map((note) => html`<${Callout} kind="warning">${inPageWords(note)}<//>`)}
      ${
        page &&
        html`<p class="name">${page.title || "No title"}</p>
          <p class="muted">${page.url}</p>`
      }
    </div>
    ${page && html`<${Content} page=${page} />`}
  </section>`;
}
