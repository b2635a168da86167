// The sites of a crawl, each with its counts and pace.

import { useData } from "../../lib/data.js";
import { crawlPath, get } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { countOf, duration, inPageWords, number, until } from "../../lib/words.js";
import { Badge, Choice, Loaded, Rows } from "../../parts/bits.js";
import { Progress } from "../../parts/charts.js";
import { byOffset, Pager, startOf } from "../../parts/paging.js";

export function Sites({ crawl, query }) {
  const load = (signal) =>
    byOffset(query, (stretch) => get(crawlPath(crawl.id, "sites"), { state: query.state, ...stretch }, signal));
  const sites = useData(load, [query.state, startOf(query)], { every: 2000 });
  const states = Object.entries(crawl.site_counts).map(([state, count]) => [state, `${state} (${number(count)})`]);
  return html`<section class="card" aria-label="Sites">
    <div class="toolbar">
      <${Choice} name="state" label="State" value=${query.state} options=${[["", "Any state"], ...states]} />
    </div>
    <${Loaded} from=${sites}>
      ${({ rows, next }) => html`
        <${Rows} of=${rows} row=${(site) => html`<${Row} key=${site.site} of=${site} />`}>No site is in this state.<//>
        <${Pager} query=${query} next=${next} isLoading=${sites.isLoading} />
      `}
    <//>
  </section>`;
}

function Row({ of }) {
  const { site, state, scope, counts, queued, delay, concurrency, reason, waiting_until } = of;
  return html`<li class="crawl">
    <div class="what">
      <p class="name">${site}</p>
      <p class="muted">${scope}</p>
      ${reason && html`<p class=${state === "failed" ? "bad" : "muted"}>${state !== "failed" && "Waiting for "}${inPageWords(reason)}${waiting_until && `, until ${until(waiting_until)}`}</p>`}
    </div>
    <div><${Badge} of=${state} /></div>
    <div class="amounts">
      <p>
        <b>${countOf(counts.completed, "page")}</b
        >${queued > 0 && html`<span class="muted">${number(queued)} left</span>`}${counts.failed > 0 && html`<span class="bad">${number(counts.failed)} failed</span>`}
      </p>
      <${Progress} of=${of} />
    </div>
    <p class="muted started">
      ${countOf(concurrency, "connection")}, ${delay ? `${duration(delay)} apart` : "no delay"}
    </p>
  </li>`;
}
