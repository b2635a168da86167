// One crawl: its name, what can be done to it, what its user should know now, and its tabs.

import { address, crawlAddress, go } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, get, send } from "../../lib/server.js";
import { html, useTitle } from "../../lib/ui.js";
import { countOf } from "../../lib/words.js";
import { Action, Badge, Empty, Labels, Loaded, Seeds, Tab, Time } from "../../parts/bits.js";
import { confirmed } from "../../parts/dialogs.js";
import { Audit } from "./audit.js";
import { Change, Changes } from "./changes.js";
import { Download } from "./download.js";
import { Items } from "./items.js";
import { Remarks } from "./remarks.js";
import { Search } from "./search.js";
import { Reparse, Settings } from "./settings.js";
import { Sites } from "./sites.js";
import { Summary } from "./summary.js";
import { Url } from "./url.js";
import { OtherUrls, Pages, problemsOf } from "./urls.js";

const ACTIVE = ["pending", "running", "retrying"];
const TABS = new Map([
  ["", { title: "Summary", View: Summary }],
  ["pages", { title: "Pages", View: Pages, count: (crawl) => crawl.counts.completed }],
  ["urls", { title: "Problems", View: OtherUrls, count: problemsOf }],
  ["items", { title: "Items", View: Items, count: (crawl) => crawl.items }],
  ["search", { title: "Search", View: Search }],
  ["changes", { title: "Changes", View: Changes }],
  ["audit", { title: "Audit", View: Audit }],
  ["sites", { title: "Sites", View: Sites }],
  ["download", { title: "Download", View: Download }],
  ["settings", { title: "Settings", View: Settings }],
  ["reparse", { title: "Reparse", View: Reparse }],
  ["url", { title: "URL", View: Url, isInner: true }],
  ["change", { title: "Change", View: Change, isInner: true, under: "changes" }],
]);

export function Crawl({ name: id, tab = "", query }) {
  const loaded = useData((signal) => get(crawlPath(id), {}, signal), [id], { every: 1000 });
  const {
    title,
    View,
    under = tab,
  } = TABS.get(tab) ?? { title: "Not found", View: () => html`<${Empty}>A crawl has no such tab.<//>` };
  useTitle(`${title} · ${id}`);
  const show = (crawl) => html`
    <div class="heading">
      <div>
        <h1>${id} <${Badge} of=${crawl.state} /></h1>
        <p class="muted">
          <${Seeds} of=${crawl.seeds} /> ·
          <${Time} of=${crawl.created_at} />
          ${crawl.schedule && html` · <a href=${address(["schedules", crawl.schedule])}>schedule ${crawl.schedule}</a>`}
          <${Labels} of=${crawl.labels} />
        </p>
      </div>
      <${Actions} crawl=${crawl} />
    </div>
    <${Tabs} crawl=${crawl} current=${under} />
    <${Remarks} crawl=${crawl} tab=${tab} />
    <${View} key=${tab} crawl=${crawl} query=${query} />
  `;
  return html`<a class="back" href="#/">All crawls</a>${!loaded.data && html`<h1>${id}</h1>`}<${Loaded} from=${loaded}>
      ${show}
    <//>`;
}

function Tabs({ crawl, current }) {
  const tab = ([name, { title, count, isInner }]) =>
    !isInner &&
    html`<${Tab} key=${name} to=${crawlAddress(crawl.id, name)} isCurrent=${name === current} count=${count?.(crawl)}>
      ${title}
    <//>`;
  return html`<nav class="tabs" aria-label="This crawl">${[...TABS].map(tab)}</nav>`;
}

function Actions({ crawl: { id, state, counts, site_counts, reparse } }) {
  const post = async (action) => void (await send("POST", crawlPath(id, action)));
  const isActive = ACTIVE.includes(state);
  const canResume = ["paused", "interrupted", "cancelled"].includes(state) || site_counts.failed > 0;
  const canCancel = isActive || ["paused", "interrupted"].includes(state) || reparse?.left > 0;
  async function cancel() {
    if (await confirmed(`Cancel ${id}?`, "Its pages stay, and it can be resumed later.", "Cancel crawl"))
      await post("cancel");
  }
  async function remove() {
    if (
      !(await confirmed(
        `Delete ${id}?`,
        `This removes the crawl and its ${countOf(counts.completed, "page")} for good.`,
        "Delete crawl",
      ))
    )
      return;
    await send("DELETE", crawlPath(id));
    if (`${location.hash}/`.replace("?", "/").startsWith(`${crawlAddress(id)}/`)) go("#/");
    return `Deleted ${id}.`;
  }
  // Pause and Resume are one button, so that it keeps the focus.
  return html`<div class="buttons">
    ${(isActive || canResume) && html`<${Action} key="go" run=${() => post(isActive ? "pause" : "resume")}>${isActive ? "Pause" : "Resume"}<//>`}
    ${canCancel && html`<${Action} key="cancel" run=${cancel}>Cancel<//>`}
    <a key="again" class="button" href=${address(["new"], { from: id })}>Crawl again</a>
    <a key="schedule" class="button" href=${address(["new-schedule"], { from: id })}>Schedule</a>
    <${Action} key="delete" class="danger" run=${remove}>Delete<//>
  </div>`;
}
