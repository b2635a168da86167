// What is wrong with the crawled site.

import { filtered, go } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, download, get } from "../../lib/server.js";
import { html, useState } from "../../lib/ui.js";
import { countOf, inPageWords, number } from "../../lib/words.js";
import { Action, Badge, Callout, Empty, Facts, Loaded } from "../../parts/bits.js";
import { ComparedWith } from "./changes.js";
import { UrlLink } from "./url.js";

const FINDINGS_SHOWN = 50;
const MOST_PAGES_UNASKED = 20_000; // The server cannot break an audit off, so a stray click should not start a long one.

export function Audit({ crawl, query }) {
  const [isWanted, setWanted] = useState(crawl.counts.completed <= MOST_PAGES_UNASKED);
  if (isWanted) return html`<${Report} crawl=${crawl} query=${query} />`;
  return html`<section class="card" aria-label="Audit">
    <${Empty}>
      <p>An audit reads all ${countOf(crawl.counts.completed, "page")} and their links, which can take minutes.</p>
      <button type="button" class="primary" onClick=${() => setWanted(true)}>Run the audit</button>
    <//>
  </section>`;
}

function Report({ crawl, query: { old, max_clicks, slow } }) {
  const choices = { since: old, max_clicks, slow };
  const load = (signal) => get(crawlPath(crawl.id, "audit/summary"), { ...choices, limit: FINDINGS_SHOWN }, signal);
  const audit = useData(load, [choices], { version: [crawl.finished_at, crawl.reparse?.left > 0] });
  // It has just been made for the page, so asking first would only make it a third time.
  const report = (format, words) =>
    html`<${Action} run=${() => download(crawlPath(crawl.id, "audit"), { ...choices, format }, { check: !audit.data })}>
      ${words}
    <//>`;
  const bound = (name, words, value, step) =>
    html`<label class="bound muted"
      >${words}<input
        type="number"
        min="0"
        step=${step}
        defaultValue=${value}
        onChange=${({ target }) => go(filtered({ [name]: target.value }), { replace: true })}
    /></label>`;
  return html`
    <section class="card" aria-label="Audit's choices">
      <div class="toolbar">
        <${ComparedWith} crawl=${crawl} old=${old || crawl.since} />
        ${bound("max_clicks", "Most clicks", max_clicks ?? 3, 1)}${bound("slow", "Slow after (s)", slow ?? 1.5, "any")}
        <div class="buttons last">
          ${report("html", "HTML report")}${report("csv", "CSV")}${report("jsonl", "JSON Lines")}
        </div>
      </div>
    </section>
    <${Loaded} from=${audit} waiting="Checking every page and link…">
      ${(result) => html`<${Result} crawl=${crawl} ...${result} />`}
    <//>
  `;
}

function Result({ crawl, pages, since, checks, mended, mended_count, notes }) {
  const sum = (some, name = "count") => number(some.reduce((total, check) => total + check[name], 0));
  const of = (severity) => sum(checks.filter((check) => check.severity === severity));
  const figures = [
    ["Pages", number(pages)],
    ["Errors", of("error")],
    ["Warnings", of("warning")],
    ["Notices", of("notice")],
    since && ["New", sum(checks, "new")],
    since && ["Mended", number(mended_count)],
  ];
  const clean = (isWhole) =>
    checks
      .filter((check) => !check.count && check.is_whole === isWhole)
      .map(({ title }) => title)
      .join(", ");
  const gone = {
    check: "mended",
    severity: "mended",
    title: "Mended",
    why: `Found in ${since}, and gone now.`,
    count: mended_count,
    findings: mended,
  };
  const found = [...checks, gone].filter(({ count }) => count);
  return html`
    <section class="card padded" aria-label="Figures"><${Facts} class="figures" of=${figures} /></section>
    ${notes.map((note) => html`<${Callout}>${inPageWords(note)}<//>`)}
    ${found.length > 0 && html`<section class="card" aria-label="Findings">${found.map((check) => html`<${Check} key=${check.check} crawl=${crawl} ...${check} />`)}</section>`}
    <section class="card padded" aria-label="Other checks">
      <${Facts}
        of=${[
          ["None found", clean(true)],
          ["Not checked in full", clean(false)],
        ]}
      />
    </section>
  `;
}

function Check({ crawl, severity, title, why, count, findings }) {
  const row = ({ check, url, detail, pages, page_count, change }) =>
    html`<li>
      <div class="what">
        <p class="name"><${UrlLink} crawl=${crawl} url=${url} /></p>
        <p class="muted">${change === "mended" && `${check}: `}${inPageWords(detail)}</p>
        ${
          pages.length > 0 &&
          html`<p class="muted">
            In
            ${pages.map((page, index) => html`${index > 0 && ", "}<${UrlLink} crawl=${crawl} url=${page} />`)}${page_count > pages.length && ` and ${countOf(page_count - pages.length, "other page")}`}
          </p>`
        }
      </div>
      ${change === "new" && html`<${Badge} of="new" />`}
    </li>`;
  return html`<details class="entry">
    <summary>
      <span class="what"
        ><b>${title}</b> <span class="count">${number(count)}</span><br /><span class="muted">${why}</span></span
      ><${Badge} of=${severity} />
    </summary>
    <ul class="rows">
      ${findings.map(row)}
    </ul>
    ${count > findings.length && html`<p class="pager muted">The reports have the other ${number(count - findings.length)}.</p>`}
  </details>`;
}
