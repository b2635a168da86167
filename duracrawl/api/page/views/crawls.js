// All crawls, newest first.

import { filtered } from "../lib/address.js";
import { html, useTitle } from "../lib/ui.js";
import { Choice, Filter } from "../parts/bits.js";
import { CrawlList } from "../parts/crawl-list.js";
import { MissingWorkers } from "./workers.js";

const STATES = ["running", "retrying", "pending", "paused", "completed", "failed", "cancelled"];

export function Crawls({ query }) {
  const { contains, state, label } = query;
  useTitle("Crawls");
  return html`
    <div class="heading"><h1>Crawls</h1></div>
    <${MissingWorkers} />
    <section class="card" aria-label="Crawls">
      <div class="toolbar">
        <${Filter} value=${contains} label="Find by name, seed or label" />
        <${Choice}
          name="state"
          label="State"
          value=${state}
          options=${[["", "Any state"], ...STATES.map((each) => [each, each[0].toUpperCase() + each.slice(1)])]}
        />
        ${label && html`<a class="button" href=${filtered({ label: null })} aria-label="${label}: remove this filter">${label} ×</a>`}
      </div>
      <${CrawlList} query=${query} filters=${{ contains: contains?.trim(), state, label }}>
        ${
          contains || state || label || query.at
            ? "No crawl matches."
            : html`<h2>No crawls yet</h2>
                <p>Give a site's address, and watch its pages come in.</p>
                <a class="button primary" href="#/new">Start the first</a>`
        }
      <//>
    </section>
  `;
}
