// Crawls as rows. A row only leads to its crawl, so one that moves as the list grows cannot be acted on by mistake.

import { crawlAddress } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { get } from "../lib/server.js";
import { html } from "../lib/ui.js";
import { countOf, number, when } from "../lib/words.js";
import { Badge, Labels, Loaded, Rows, Seeds, Time, TYPING_MS } from "./bits.js";
import { Progress } from "./charts.js";
import { byOffset, Pager, startOf } from "./paging.js";

export function CrawlList({ filters, query, children: nothing }) {
  const load = (signal) => byOffset(query, (stretch) => get("crawls", { ...filters, ...stretch }, signal));
  const crawls = useData(load, [filters, startOf(query)], { every: 1500 });
  return html`<${Loaded} from=${crawls}>
    ${({ rows, next }) => html`
      <${Rows} of=${rows} row=${(crawl) => html`<${Row} key=${crawl.id} crawl=${crawl} />`}>${nothing}<//>
      <${Pager} query=${query} next=${next} isLoading=${crawls.isLoading} />
    `}
  <//>`;
}

function Row({ crawl }) {
  const { id, state, seeds, labels, counts, queued, limit, since, schedule, created_at } = crawl;
  const origin = [
    schedule ? `schedule ${schedule}` : since && "builds on an earlier crawl",
    limit && `stopped at its ${limitWords(limit)}`,
  ];
  return html`<li class="crawl">
    <div class="what">
      <a class="name" href=${crawlAddress(id)}>${id}</a>
      <p class="muted">
        <${Seeds} of=${seeds} />${origin.filter(Boolean).map((words) => ` · ${words}`)} <${Labels} of=${labels} />
      </p>
    </div>
    <div><${Badge} of=${state} /></div>
    <div class="amounts">
      <p>
        <b>${countOf(counts.completed, "page")}</b>
        ${queued > counts.retrying && html`<span class="muted">${number(queued - counts.retrying)} queued</span>`}
        ${counts.retrying > 0 && html`<span class="warning">${number(counts.retrying)} retrying</span>`}
        ${counts.failed > 0 && html`<span class="bad">${number(counts.failed)} failed</span>`}
      </p>
      <${Progress} of=${crawl} />
    </div>
    <p class="muted started"><${Time} of=${created_at} /></p>
  </li>`;
}

export const limitWords = (limit) =>
  ({ "max-pages": "page limit", "max-time": "time limit" })[limit] ?? `${limit} limit`;

/** Choices for a list: the latest crawls of the host of `seed`, and `chosen`. */
export function useCrawlsOf(seed, chosen, except) {
  const host = seed?.replace(/^\w+:\/\//, "").split(/[/?#]/)[0];
  async function load(signal) {
    await new Promise((resolve) => setTimeout(resolve, TYPING_MS)); // The seed may still be being typed.
    return host ? get("crawls", { contains: host, limit: 50 }, signal) : [];
  }
  const { data = [] } = useData(load, [host]);
  const options = data
    .filter(({ id }) => id !== except)
    .map(({ id, counts, created_at }) => [id, `${id} · ${countOf(counts.completed, "page")} · ${when(created_at)}`]);
  return !chosen || options.some(([id]) => id === chosen) ? options : [[chosen, chosen], ...options];
}
