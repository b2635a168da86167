// A crawl's URLs: its pages, and those that failed, wait or were skipped.

import { crawlAddress } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, get, send } from "../../lib/server.js";
import { html, useRef } from "../../lib/ui.js";
import { countOf, inPageWords, number, shownUrl, until, when } from "../../lib/words.js";
import { Action, Address, Callout, Choice, Filter, Loaded, Rows, Tab } from "../../parts/bits.js";
import { byCursor, byOffset, Pager, startOf } from "../../parts/paging.js";

const NONE = {
  completed: "No pages yet.",
  failed: "No URL has failed for good.",
  retrying: "No URL waits for a retry.",
  skipped: "No URL was skipped.",
  pending: "No URL is queued.",
  resources: "No resource or checked link has failed.",
};

/** `which` is the body of the request. Returns what to tell the user. */
export async function retry({ id, state }, which = {}) {
  const { requeued } = await send("POST", crawlPath(id, "retry"), which);
  if (!requeued) return "There was nothing to retry.";
  const waits = ["cancelled", "paused"].includes(state)
    ? ` The crawl is ${state}, so nothing is fetched until you resume it.`
    : "";
  return `Requeued ${countOf(requeued, "URL")}.${waits}`;
}

const failedBeside = ({ resources, checks }) => (resources.failed ?? 0) + (checks.failed ?? 0);
export const problemsOf = (crawl) => crawl.counts.failed + crawl.counts.retrying + failedBeside(crawl);

export const Pages = ({ crawl, query }) =>
  html`<section class="card" aria-label="Pages">
    <div class="toolbar"><${Filter} value=${query.contains} label="Find by URL" /></div>
    <${UrlList} crawl=${crawl} query=${query} state="completed" />
  </section>`;

export function OtherUrls({ crawl, query }) {
  const { id, counts, resources, checks, sites } = crawl;
  const totals = {
    failed: counts.failed,
    retrying: counts.retrying,
    skipped: counts.skipped,
    pending: counts.pending,
    resources: failedBeside(crawl),
  };
  const titles = {
    failed: "Failed",
    retrying: "Retrying",
    skipped: "Skipped",
    pending: "Queued",
    ...(("failed" in resources || "failed" in checks) && { resources: "Failed resources" }),
  };
  // Chosen once there is a problem, so that the list does not become another as the counts change.
  const atFirst = useRef();
  atFirst.current ??= ["failed", "retrying", "resources"].find((each) => totals[each]);
  const state = Object.hasOwn(titles, query.state) ? query.state : (atFirst.current ?? "failed");
  const { cause, contains } = query;
  const causes = { ...(cause && { [cause]: 0 }), ...crawl[`${state}_by_cause`] };
  const lost = sites.filter((site) => site.state === "failed");
  const match = contains?.trim() && `(?i)${contains.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`;
  const canRetry =
    ["failed", "retrying", "resources"].includes(state) &&
    (totals.failed + totals.retrying + totals.resources > 0 || lost.length > 0);
  const retryWords =
    cause || match
      ? "Retry all that match"
      : totals.failed && totals.retrying
        ? "Retry all failed and retrying"
        : "Retry all";
  return html`
    ${lost.map(({ site, reason }) => html`<${Callout} key=${site} kind="bad">The site ${site} failed: ${inPageWords(reason)}.<//>`)}
    <section class="card" aria-label="URLs">
      <div class="toolbar">
        <nav class="segments" aria-label="State">
          ${Object.entries(titles).map(([each, title]) => html`<${Tab} key=${each} to=${crawlAddress(id, "urls", { state: each })} isCurrent=${each === state} count=${totals[each]}>${title}<//>`)}
        </nav>
        ${state !== "resources" && html`<${Filter} value=${contains} label="Find by URL" />`}
        ${
          Object.keys(causes).length > 0 &&
          html`<${Choice}
            name="cause"
            label="Cause"
            value=${cause}
            options=${[["", "Any cause"], ...Object.entries(causes).map(([each, count]) => [each, `${each} (${number(count)})`])]}
          />`
        }
        ${canRetry && html`<${Action} run=${() => retry(crawl, { cause: cause || undefined, match: match || undefined })}>${retryWords}<//>`}
      </div>
      <${UrlList} key=${state} crawl=${crawl} query=${query} state=${state} />
    </section>
  `;
}

function UrlList({ crawl, query, state }) {
  const { id, counts } = crawl;
  const filters = { state, cause: query.cause, contains: query.contains?.trim() };
  const load = (signal) =>
    state === "resources"
      ? byOffset(query, (stretch) => get(crawlPath(id, "failed-resources"), stretch, signal))
      : byCursor(query, "records", (stretch) => get(crawlPath(id, "urls"), { ...filters, ...stretch }, signal));
  const version = [
    counts[state] ?? [crawl.resources, crawl.checks],
    crawl.reparse,
    state !== "completed" && crawl.updated_at,
  ];
  const urls = useData(load, [filters, startOf(query)], { version });
  const Row = state === "completed" ? PageRow : UrlRow;
  const row = (record) => html`<${Row} key=${record.url} crawl=${crawl} record=${record} />`;
  const nothing = (next) =>
    next !== null
      ? "None so far. “Next” looks further."
      : filters.cause || filters.contains
        ? "No URL matches."
        : NONE[state];
  return html`<${Loaded} from=${urls}>
    ${({ rows, next }) => html`
      <${Rows} of=${rows} row=${row}>${nothing(next)}<//>
      <${Pager} query=${query} next=${next} isLoading=${urls.isLoading} />
    `}
  <//>`;
}

const PageRow = ({ crawl, record: { url, title, language, content_type, duplicate_of } }) =>
  html`<li>
    <div class="what">
      <a class="name" dir="auto" href=${crawlAddress(crawl.id, "url", { url })}>${title || "No title"}</a>
      <p class="muted"><${Address} of=${url} /></p>
    </div>
    <p class="muted">${[duplicate_of && "duplicate", language, content_type].filter(Boolean).join(" · ")}</p>
  </li>`;

function UrlRow({ crawl, record: { url, state, reason, attempts, found_on, retry_at, fetched_at } }) {
  const canRetry = state === "failed" || state === "retrying";
  const details = [
    canRetry && `${countOf(attempts, "attempt")}${state === "failed" && fetched_at ? `, the last ${when(fetched_at)}` : ""}`,
    state === "retrying" && retry_at && `next attempt ${until(retry_at)}`,
    found_on ? `linked from ${shownUrl(found_on)}` : "a seed",
  ];
  return html`<li>
    <div class="what">
      <a class="name" href=${crawlAddress(crawl.id, "url", { url })}><${Address} of=${url} /></a>
      <p class="muted">
        ${reason && html`<span class=${{ failed: "bad", retrying: "warning" }[state]}>${inPageWords(reason)}</span> · `}${details.filter(Boolean).join(" · ")}
      </p>
    </div>
    ${canRetry && html`<${Action} run=${() => retry(crawl, { url })}>${state === "failed" ? "Retry" : "Retry now"}<//>`}
  </li>`;
}
