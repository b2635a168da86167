// The overview: the lists on the left, the form, and keeping everything fresh.

import { json, request } from "./api.js";
import { progressBar, sparkline } from "./charts.js";
import { CrawlView } from "./crawl.js";
import { badge, countOf, duration, element, empty, fill, redraw, tags, when } from "./dom.js";

const REFRESH_MS = 1000;
const FLEET_REFRESH_MS = 3000;
const CRAWLS_AT_FIRST = 15;

const byId = (id) => document.getElementById(id);
const speeds = new Map();
const rows = new Map();
const troubles = new Map();
let [view, shown, refreshes] = [null, CRAWLS_AT_FIRST, 0];

async function refreshCrawls() {
  const turn = ++refreshes;
  const label = /.=./.test(byId("filter").value) && byId("filter").value;
  const listed = await json("crawls", { query: { limit: Math.min(shown + 1, 1000), label } });
  const crawls = listed.slice(0, shown);
  const id = location.hash.slice(1) || crawls[0]?.id;
  const chosen = crawls.find((crawl) => crawl.id === id) ?? (id && (await json(`crawls/${encodeURIComponent(id)}`).catch(() => null)));
  await Promise.all([...new Set([...crawls, chosen])].filter(Boolean).map(refreshSpeeds));
  if (turn !== refreshes) return;

  const nodes = crawls.map((crawl) => rowFor(crawl, crawl.id === id));
  redraw(byId("crawls"), [crawls.map((crawl) => crawl.id), label], () => (nodes.length ? nodes : empty(label ? "None has this label." : "None yet.")));
  byId("more").hidden = listed.length <= shown;
  if (!chosen) {
    view = null;
    fill(byId("crawl"), element("section.card", empty(id ? `There is no crawl ${id}.` : "Start a crawl, and it shows here as it goes.")));
    return;
  }
  if (view?.id !== id) fill(byId("crawl"), (view = new CrawlView(id, act)).node);
  await view.update(chosen, speeds.get(id).values, crawls.map((crawl) => crawl.id));
}

async function refreshSpeeds({ id, counts }) {
  if (speeds.get(id)?.pages !== counts.completed) speeds.set(id, { pages: counts.completed, values: await json(`crawls/${id}/speed`) });
}

function rowFor(crawl, isChosen) {
  const { id, state, counts, queued, labels } = crawl;
  if (!rows.has(id)) rows.set(id, element("a.crawl", { href: `#${id}` }));
  const facts = [countOf(counts.completed, "page"), queued && `${queued.toLocaleString("en-US")} queued`, counts.failed && `${counts.failed.toLocaleString("en-US")} failed`];
  rows.get(id).ariaCurrent = isChosen;
  redraw(rows.get(id), [state, facts, labels], () => [
    element("b", id),
    badge(state),
    element("span.muted", facts.filter(Boolean).join(" · "), tags(labels)),
    sparkline(speeds.get(id).values),
    queued > 0 && progressBar(crawl),
  ]);
  return rows.get(id);
}

async function refreshFleet() {
  const [roster, schedules] = await Promise.all([json("workers"), json("schedules")]);
  const worker = ({ name, roles, holds }) =>
    element("div.entry", element("span.what", element("b", name), element("span.url", roles.join(", "))), element("span.muted", holds.length > 0 && countOf(holds.length, "task")));
  const missing = roster.missing.length > 0 && element("p.remark", `No worker for: ${roster.missing.join(", ")}.`);
  fill(byId("workers"), element("div.heading", element("h2", "Workers")), roster.workers.map(worker), missing);
  byId("schedules").hidden = !schedules.length;
  redraw(byId("schedules"), schedules, () => [element("div.heading", element("h2", "Schedules")), schedules.map(scheduleRow)]);
}

function scheduleRow({ name, state, every, cron, next_run_at }) {
  const timing = `${every ? `Every ${duration(every)}` : cron} · ${next_run_at ? `next ${when(next_run_at)}` : state}`;
  const run = async () => (location.hash = (await json(`schedules/${name}/run`, { method: "POST" })).id);
  return element("div.entry", element("span.what", element("b", name), element("span.url", timing)), element("button", { onclick: (event) => act(run, event.currentTarget) }, "Run now"));
}

async function reporting(source, work) {
  try {
    await work();
    troubles.delete(source);
  } catch (error) {
    troubles.set(source, error instanceof TypeError ? "The server does not answer. Trying again…" : error.message);
  }
  fill(byId("trouble"), [...new Set(troubles.values())].join(" ")).hidden = !troubles.size;
}

async function act(action, button = {}) {
  button.disabled = true;
  await reporting(act, action);
  button.disabled = false;
  await reporting(refreshCrawls, refreshCrawls);
}

async function keepFresh(refresh, milliseconds) {
  if (!document.hidden) await reporting(refresh, refresh);
  setTimeout(keepFresh, milliseconds, refresh, milliseconds);
}

byId("start").onsubmit = (event) => {
  event.preventDefault();
  const [form, problem] = [event.target, event.target.querySelector(".error")];
  const { seeds, label, ...body } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const start = async () => {
    try {
      const started = await json("crawls", { method: "POST", body: { ...body, seeds: seeds.trim().split(/\s+/), label: label && [label] } });
      [location.hash, form.seeds.value, problem.hidden] = [started.id, "", true];
    } catch (error) {
      fill(problem, error.message).hidden = false;
    }
  };
  act(start, form.querySelector("button"));
};
byId("more").onclick = () => act(() => (shown += 50));
byId("filter").oninput = window.onhashchange = () => act(() => {});
keepFresh(refreshCrawls, REFRESH_MS);
keepFresh(refreshFleet, FLEET_REFRESH_MS);
