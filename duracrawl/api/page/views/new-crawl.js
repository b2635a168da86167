// Starting a crawl, afresh or with the settings of the crawl `from`.

import { fieldsOfBody, seedsIn, useApi } from "../forms/fields.js";
import { Form, useForm } from "../forms/form.js";
import { Trial } from "../forms/trial.js";
import { crawlAddress, go } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { crawlPath, get, send } from "../lib/server.js";
import { html, useRef, useTitle } from "../lib/ui.js";
import { Callout, Loaded } from "../parts/bits.js";
import { useCrawlsOf } from "../parts/crawl-list.js";

const SEEDS_KNOWN = 10; // A status has no more.

export function NewCrawl({ query }) {
  useTitle("New crawl");
  return html`
    <div class="heading"><h1>New crawl</h1></div>
    <${WithModel} id=${query.from} show=${(api, model) => html`<${StartForm} api=${api} model=${model} />`} />
  `;
}

/** Gives `show` the API's description, and the values of the crawl `id` if there is one. */
export function WithModel({ id, show }) {
  const [api, crawl] = [useApi(), useData(async (signal) => (id ? get(crawlPath(id), {}, signal) : null), [id])];
  return html`<${Loaded} from=${api}>
    ${(described) =>
      html`<${Loaded} from=${crawl}>
        ${(model) => html`
          ${
            model &&
            html`<${Callout}>
              These are the settings of ${model.id}. Its credentials, alerts and webhook are not
              copied.${model.seeds.length >= SEEDS_KNOWN && " Nor are any seeds after its first ten."}
            <//>`
          }
          ${show(described, model ? { ...model.settings, seeds: model.seeds, label: model.labels, since: model.finished_at ? model.id : null } : {})}
        `}
      <//>`}
  <//>`;
}

function StartForm({ api, model }) {
  const fields = fieldsOfBody(api, "NewCrawl");
  const since = Object.assign(
    fields.find(({ name }) => name === "since"),
    { kind: "select" },
  );
  const form = useForm(fields, model);
  const earlier = useCrawlsOf(seedsIn(form.values.seeds)[0], form.values.since !== "last" && form.values.since);
  since.options = [["", "Nothing: fetch every page"], ["last", "The last crawl of these seeds"], ...earlier];

  // The same order keeps its key, so sending it again after a lost answer makes no second crawl.
  const keys = useRef(new Map()).current;
  async function start() {
    const order = JSON.stringify(form.body());
    if (!keys.has(order)) keys.set(order, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    go(crawlAddress((await send("POST", "crawls", form.body(), { "idempotency-key": keys.get(order) })).id));
  }
  return html`<div class="columns">
    <${Form}
      form=${form}
      first=${["seeds", "max_pages", "scope", "id", "since", "label"]}
      submit="Start crawl"
      onSubmit=${start}
    />
    <${Trial} api=${api} form=${form} />
  </div>`;
}
