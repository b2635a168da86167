// How a crawl differs from another: the pages, their fields and items with old and new values, and their text.

import { crawlAddress, filtered, go } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, firstLines, request } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { inPageWords, number, valueText } from "../../lib/words.js";
import { Address, Badge, Choice, Empty, Loaded, Rows, Table } from "../../parts/bits.js";
import { useCrawlsOf } from "../../parts/crawl-list.js";
import { UrlLink } from "./url.js";

const AT_FIRST = 100;
const MOST_ROWS = 100; // Of one page's fields.

export function ComparedWith({ crawl, old }) {
  const others = useCrawlsOf(crawl.seeds[0], old, crawl.id);
  return html`<span class="muted">Compared with</span>
    <${Choice}
      name="old"
      label="Compared with"
      value=${old ?? ""}
      options=${crawl.since ? others : [["", "No other crawl"], ...others]}
    />`;
}

export function Changes({ crawl, query }) {
  const old = query.old || crawl.since;
  return html`<section class="card" aria-label="Changes">
    <div class="toolbar"><${ComparedWith} crawl=${crawl} old=${old} /></div>
    ${
      old
        ? html`<${ChangeList} key=${old} crawl=${crawl} old=${old} limit=${Number(query.rows) || AT_FIRST} />`
        : html`<${Empty}>
            This crawl builds on no other. Choose one to compare it with, or use “Crawl again” to see what changes from
            now on.
          <//>`
    }
  </section>`;
}

function ChangeList({ crawl, old, limit }) {
  const load = (signal) => firstLines(crawlPath(crawl.id, "diff"), { old, unchecked: true }, limit + 1, signal);
  const changes = useData(load, [limit], { version: [crawl.state, crawl.finished_at, crawl.reparse?.left > 0] });
  const row = ({ url, change, reason, fields = {}, items = [] }) =>
    html`<li key=${url} class="change">
      <div class="what">
        <a
          class="name"
          href=${change === "unchecked" ? crawlAddress(crawl.id, "url", { url }) : crawlAddress(crawl.id, "change", { url, old })}
          ><${Address} of=${url} /></a
        >
        ${reason && html`<p class="muted">${inPageWords(reason)}</p>`}
      </div>
      <${Badge} of=${change} />
      <${OldAndNew} url=${url} fields=${fields} items=${items} />
    </li>`;
  return html`<${Loaded} from=${changes} waiting="Comparing…">
    ${(all) => html`
      <${Rows} of=${all.slice(0, limit)} row=${row}>Nothing has changed.<//>
      ${all.length > limit && html`<div class="pager"><button type="button" onClick=${() => go(filtered({ rows: limit * 2 }), { replace: true })}>Show more than these ${number(limit)}</button></div>`}
    `}
  <//>`;
}

function OldAndNew({ url, fields, items }) {
  const rowsOf = (item, values) => Object.entries(values).map(([name, pair]) => ({ item, name, ...pair }));
  const nameOf = ({ key, change }) =>
    `${valueText(Object.values(key)) || "An item"}${change === "changed" ? "" : ` (${change})`}`;
  const rows = [...rowsOf("", fields), ...items.flatMap((item) => rowsOf(nameOf(item), item.fields))];
  const row = ({ item, name, old, new: now }) =>
    html`<tr>
      ${items.length > 0 && html`<td>${item}</td>`}
      <td>${name}</td>
      <td>${old != null && html`<del>${valueText(old)}</del>`}</td>
      <td>${now != null && html`<ins>${valueText(now)}</ins>`}</td>
    </tr>`;
  return (
    rows.length > 0 &&
    html`<div class="framed">
      <${Table}
        class="even"
        label="Changes in ${url}"
        columns=${[...(items.length ? ["Item"] : []), "Field", "Old", "New"]}
      >
        ${rows.slice(0, MOST_ROWS).map(row)}
      <//>
      ${rows.length > MOST_ROWS && html`<p class="pager muted">And ${number(rows.length - MOST_ROWS)} more.</p>`}
    </div>`
  );
}

export function Change({ crawl, query: { url = "/", old = crawl.since } }) {
  const diff = useData(
    async (signal) => (await request(crawlPath(crawl.id, "diff/text"), { query: { url, old }, signal })).text(),
    [url, old],
  );
  const line = (text) =>
    text[0] === "+"
      ? html`<ins>${text}</ins>`
      : text[0] === "-"
        ? html`<del>${text}</del>`
        : html`<span class=${text[0] === "@" ? "muted" : ""}>${text}</span>`;
  return html`<section class="card padded">
    <h2 class="large"><${UrlLink} crawl=${crawl} url=${url} /></h2>
    <p class="muted">How its text has changed since ${old}.</p>
    <${Loaded} from=${diff}>
      ${(text) => (text ? html`<pre class="text diff">${text.split("\n").slice(2, -1).map(line)}</pre>` : html`<${Empty}>Its text is the same.<//>`)}
    <//>
  </section>`;
}
