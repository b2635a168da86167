// One crawl: its figures, pages, failures and changes.

import { json, jsonLines, request } from "./api.js";
import { progressBar, speedChart } from "./charts.js";
import { badge, countOf, duration, element, empty, fill, number, outsideLink, redraw, tags, when, withoutScheme } from "./dom.js";

const ROWS = 25;
const MOST_CHANGES = 500;
const ACTIVE = ["pending", "running", "retrying"];

export class CrawlView {
  /** `act` runs an action, shows its error if it has one, and refreshes the page. */
  constructor(id, act) {
    Object.assign(this, { id, act, path: `crawls/${encodeURIComponent(id)}`, tab: "pages", cursors: [0], old: "" });
    for (const part of ["heading", "actions", "figures", "tabs", "rows"]) this[part] = element(`div.${part}`);
    this.tabs.role = "tablist";
    this.node = element(
      "div",
      element("section.card", element("div.row.top", this.heading, this.actions), this.figures),
      element("section.card.flush", this.tabs, this.rows),
    );
  }

  async update(crawl, speeds, others) {
    Object.assign(this, { crawl, others });
    redraw(this.heading, [crawl.state, crawl.seeds], () => this.drawHeading());
    redraw(this.actions, [crawl.state, crawl.ui_url], () => this.drawActions());
    redraw(this.figures, [crawl, speeds], () => this.drawFigures(speeds));
    await this.updateTab();
  }

  drawHeading() {
    const { id, state, seeds, labels, created_at, schedule } = this.crawl;
    const origin = `${seeds.map(withoutScheme).join(", ")} · ${when(created_at)}${schedule ? ` · schedule ${schedule}` : ""}`;
    return [element("h1", id, badge(state)), element("p.muted", origin, tags(labels))];
  }

  drawActions() {
    const { state, ui_url } = this.crawl;
    const cancel = () => confirm(`Cancel ${this.id}? Its pages stay.`) && this.post("cancel");
    return [
      ACTIVE.includes(state) && this.button("Pause", () => this.post("pause")),
      ["paused", "interrupted", "cancelled"].includes(state) && this.button("Resume", () => this.post("resume")),
      [...ACTIVE, "paused"].includes(state) && this.button("Cancel", cancel),
      this.button("Export", () => this.download()),
      outsideLink(ui_url, "Temporal"),
    ];
  }

  drawFigures(speeds) {
    const { counts, queued, elapsed, state, urls_per_second, waiting_for, waiting_until, reason, limit, notes } = this.crawl;
    const speed = state === "running" ? urls_per_second : counts.completed / Math.max(elapsed, 1);
    const figures = [
      ["Pages", number(counts.completed)],
      ["Queued", number(queued)],
      ["Failed", number(counts.failed)],
      this.crawl.since ? ["Unchanged", number(this.crawl.unchanged)] : ["Skipped", number(counts.skipped)],
      ["Per second", number(speed)],
      ["Time", duration(elapsed)],
    ];
    const remarks = [
      reason,
      waiting_for && `Waiting for ${waiting_for}${waiting_until ? `, until ${when(waiting_until)}` : ""}.`,
      limit && `It stopped at its ${limit} limit.`,
      ...notes,
    ];
    return [
      element("dl", figures.map(([name, value]) => element("div", element("dt", name), element("dd", value)))),
      progressBar(this.crawl),
      remarks.map((remark) => remark && element("p.remark", remark)),
      speedChart(speeds),
    ];
  }

  async updateTab() {
    const { counts, state, site_counts } = this.crawl;
    const titles = { pages: `Pages ${number(counts.completed)}`, failures: `Failures ${number(counts.failed)}`, changes: "Changes" };
    const tab = (name) =>
      element("button", { role: "tab", "aria-selected": `${name === this.tab}`, onclick: () => this.show({ tab: name, cursors: [0] }) }, titles[name]);
    redraw(this.tabs, [titles, this.tab], () => Object.keys(titles).map(tab));

    const news = { pages: counts.completed, failures: [counts.failed, site_counts.failed], changes: [state, this.old] }[this.tab];
    const key = JSON.stringify([this.tab, this.cursors, news]);
    if (key === this.wanted) return;
    this.wanted = key;
    try {
      const [facts, draw] = await { pages: this.loadPages, failures: this.loadFailures, changes: this.loadChanges }[this.tab].call(this);
      if (key === this.wanted) redraw(this.rows, [this.tab, this.cursors, facts], draw);
    } catch (error) {
      this.wanted = null;
      throw error;
    }
  }

  async loadPages() {
    const listing = await json(`${this.path}/pages`, { query: { after: this.cursors.at(-1), limit: ROWS } });
    const row = (page) =>
      element(
        "button.entry",
        { onclick: () => this.act(() => this.read(page.url)) },
        element("span.what", element("b", page.title || "No title"), element("span.url", withoutScheme(page.url))),
        element("span.muted", [page.language, page.content_type].filter(Boolean).join(" · ")),
      );
    return [listing, () => [listing.records.length ? listing.records.map(row) : empty("No pages yet."), this.pager(listing)]];
  }

  async loadFailures() {
    const listing = await json(`${this.path}/failures`, { query: { after: this.cursors.at(-1), limit: ROWS } });
    const lost = this.crawl.sites.filter((site) => site.state === "failed");
    const exactly = (url) => `^${url.replace(/[^\w/:]/g, "\\$&")}$`;
    const row = ({ url, reason, attempts, found_on }) =>
      element(
        "div.entry",
        element(
          "span.what",
          element("b", withoutScheme(url)),
          element("span.url", `${reason}, after ${countOf(attempts, "attempt")} · ${found_on ? `linked from ${withoutScheme(found_on)}` : "a seed"}`),
        ),
        this.button("Retry", () => this.post("retry", { match: exactly(url) })),
      );
    const causes = Object.entries(this.crawl.failed_by_cause).map(([cause, count]) => `${number(count)} × ${cause}`);
    const draw = () => [
      element("div.entry.tools", element("span.muted", causes.join(" · ")), this.button("Retry all", () => this.post("retry"))),
      lost.map((site) => element("div.entry", element("span.what", element("b", site.site), element("span.url", site.reason)))),
      listing.records.map(row),
      this.pager(listing),
    ];
    return [[listing, causes, lost], causes.length || lost.length ? draw : () => empty("Nothing has failed.")];
  }

  async loadChanges() {
    const old = this.old || this.crawl.since;
    const ids = [...new Set([this.crawl.since, ...this.others])].filter((id) => id && id !== this.id);
    const choice = element(
      "select",
      { onchange: (event) => this.show({ old: event.target.value }) },
      !old && element("option", "Choose a crawl"),
      ids.map((id) => element("option", { selected: id === old }, id)),
    );
    const changes = old ? await jsonLines(`${this.path}/diff`, { query: { old, unchecked: true } }, MOST_CHANGES).catch((error) => error.message) : [];
    const row = ({ url, change, reason }) =>
      element(
        "button.entry",
        { onclick: () => this.act(() => (change === "unchecked" ? this.read(url) : this.compare(url, old))) },
        element("span.what", element("b", withoutScheme(url)), reason && element("span.url", reason)),
        badge(change),
      );
    const list = () => {
      if (typeof changes === "string") return empty(changes);
      if (!changes.length) return empty(old ? "Nothing has changed." : "This crawl builds on no other.");
      return [changes.map(row), changes.length === MOST_CHANGES && empty(`The first ${MOST_CHANGES}. \`crawl diff\` lists all.`)];
    };
    return [[old, changes], () => [element("div.entry.tools", element("label.inline", "Compared with", choice)), list()]];
  }

  pager({ next }) {
    const turn = (text, cursors) => element("button", { onclick: () => this.show({ cursors }) }, text);
    const hasEarlier = this.cursors.length > 1;
    return (hasEarlier || next) && element("div.entry.pager", hasEarlier && turn("Previous", this.cursors.slice(0, -1)), next && turn("Next", [...this.cursors, next]));
  }

  async read(url) {
    const page = await json(`${this.path}/page`, { query: { url } });
    open(page.title || "No title", url, element("pre", page.text || page.reason || "It has no text."));
  }

  async compare(url, old) {
    const lines = (await (await request(`${this.path}/diff/text`, { query: { url, old } })).text()).split("\n").slice(2, -1);
    const kinds = { "+": "ins", "-": "del", "@": "span.muted" };
    open(`Changes since ${old}`, url, element("pre.diff", lines.map((line) => element(kinds[line[0]] ?? "span", line))));
  }

  async download() {
    const href = URL.createObjectURL(await (await request(`${this.path}/export`)).blob());
    element("a", { href, download: `${this.id}.jsonl` }).click();
    URL.revokeObjectURL(href);
  }

  show(changes) {
    Object.assign(this, changes);
    return this.act(() => this.updateTab());
  }

  post(action, body) {
    return request(`${this.path}/${action}`, { method: "POST", body });
  }

  button(text, action) {
    return element("button", { onclick: (event) => this.act(action, event.currentTarget) }, text);
  }
}

function open(title, url, content) {
  const dialog = document.getElementById("reader");
  const heading = element("div.heading", element("h2", title), element("p.muted", outsideLink(url, withoutScheme(url))));
  fill(dialog, element("div.row.top", heading, element("button", { onclick: () => dialog.close() }, "Close")), content).showModal();
}
