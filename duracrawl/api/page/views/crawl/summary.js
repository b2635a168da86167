// A crawl's figures, its speed, what it left out and why, and its settings.

import { crawlAddress } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, get } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { duration, inPageWords, number } from "../../lib/words.js";
import { About } from "../../parts/about.js";
import { Badge, Facts, OutsideLink, Time } from "../../parts/bits.js";
import { Progress, SpeedChart } from "../../parts/charts.js";

export function Summary({ crawl }) {
  const { id, state, counts, queued, elapsed, since, finished_at, ui_url, resources, checks, waiting_for } = crawl;
  const speeds = useData((signal) => get(crawlPath(id, "speed"), {}, signal), [id], { version: counts.completed }).data;
  const link = (amount, tab, query, kind) =>
    html`<a class=${amount ? kind : ""} href=${crawlAddress(id, tab, query)}>${number(amount)}</a>`;
  const figures = [
    ["Pages", link(counts.completed, "pages")],
    ["Queued", link(queued - counts.retrying, "urls", { state: "pending" })],
    ["Retrying", link(counts.retrying, "urls", { state: "retrying" }, "warning")],
    ["Failed", link(counts.failed, "urls", { state: "failed" }, "bad")],
    since
      ? ["Reused", number(crawl.unchanged)]
      : ["Skipped", link(counts.skipped, "urls", { state: "skipped" })],
    state === "running"
      ? ["Speed now", `${number(crawl.urls_per_second)}/s`]
      : ["Mean speed", `${number(counts.completed / (elapsed || 1))}/s`],
    ["Time", duration(elapsed)],
  ];
  const beside = (tally, done) =>
    tally.completed !== undefined &&
    html`${number(tally.completed)} ${done}, ${link(tally.failed, "urls", { state: "resources" }, "bad")} failed`;
  const facts = [
    ["Seeds", html`<span class="lines">${crawl.seeds.join("\n")}</span>`],
    ["Scope", crawl.sites.length === 1 && crawl.sites[0].scope],
    ["Waits for", state === "running" && inPageWords(waiting_for)],
    ["Builds on", since && html`<a href=${crawlAddress(since)}>${since}</a>`],
    ["Resources", beside(resources, "stored")],
    ["Checked links", beside(checks, "work")],
    ["Ended", finished_at && html`<${Time} of=${finished_at} />`],
    ["Workflow", ui_url && html`<${OutsideLink} to=${ui_url}>Temporal<//>`],
  ];
  return html`
    <section class="card padded" aria-label="Figures">
      <${Facts} class="figures" of=${figures} /><${Progress} of=${crawl} />
    </section>
    <div class="columns">
      <section class="card padded">
        <h2>Pages per second</h2>
        ${speeds?.length ? html`<${SpeedChart} speeds=${speeds} />` : html`<p class="muted">No page has come yet.</p>`}
      </section>
      <section class="card padded">
        <h2>Not stored, and why</h2>
        <${Causes} crawl=${crawl} />
      </section>
      <${About} facts=${facts} settings=${crawl.settings} />
    </div>
  `;
}

function Causes({ crawl }) {
  const causes = ["failed", "retrying", "skipped"].flatMap((state) =>
    Object.entries(crawl[`${state}_by_cause`]).map(([cause, count]) => ({ state, cause, count })),
  );
  const row = ({ state, cause, count }) =>
    html`<li key=${state + cause}>
      <a class="what" href=${crawlAddress(crawl.id, "urls", { state, cause })}>${cause}</a><${Badge} of=${state} /><b
        >${number(count)}</b
      >
    </li>`;
  return causes.length
    ? html`<ul class="causes">
        ${causes.map(row)}
      </ul>`
    : html`<p class="muted">No page has failed or been skipped.</p>`;
}
