// What a crawl's selectors found, as a table.

import { crawlAddress } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, download, get } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { countOf } from "../../lib/words.js";
import { Action, Empty, Loaded } from "../../parts/bits.js";
import { byCursor, Pager, startOf } from "../../parts/paging.js";
import { ItemTable } from "../../parts/values.js";
import { UrlLink } from "./url.js";

const ITEMS_SHOWN = 50;

export function Items({ crawl, query }) {
  const { item, field, hook } = crawl.settings;
  return html`<section class="card" aria-label="Items">
    ${
      item || field.length || hook.length
        ? html`<${Found} crawl=${crawl} query=${query} />`
        : html`<${Empty}>
            <h2>This crawl has no fields or items</h2>
            <p>Selectors can still be read from its stored pages, with no new request.</p>
            <a class="button" href=${crawlAddress(crawl.id, "reparse")}>Add selectors</a>
          <//>`
    }
  </section>`;
}

function Found({ crawl, query }) {
  const { id, items, counts, reparse } = crawl;
  const load = (signal) =>
    byCursor(query, "items", (stretch) => get(crawlPath(id, "items"), stretch, signal), ITEMS_SHOWN);
  const found = useData(load, [startOf(query)], { version: [items || counts.completed, reparse] });
  const page = { name: "Page", show: ({ url }) => html`<${UrlLink} crawl=${crawl} url=${url} />` };
  return html`
    <div class="toolbar">
      <p class="what muted">${items ? countOf(items, "item") : "The fields of each page"}</p>
      <${Action} run=${() => download(crawlPath(id, "export"), { format: "csv", items: items > 0 })}>Download CSV<//>
    </div>
    <${Loaded} from=${found}>
      ${({ rows, next }) => html`
        ${rows.length ? html`<${ItemTable} rows=${rows} last=${page} />` : html`<${Empty}>${next === null ? "Nothing has matched." : "None so far. “Next” looks further."}<//>`}
        <${Pager} query=${query} next=${next} isLoading=${found.isLoading} />
      `}
    <//>
  `;
}
