// The overview page: which view an address shows, and what surrounds every view.

import { place } from "./lib/address.js";
import { useData } from "./lib/data.js";
import { notice } from "./lib/notices.js";
import { get, isAway } from "./lib/server.js";
import { html, render, useEffect, useRef, useTitle } from "./lib/ui.js";
import { Dialogs } from "./parts/dialogs.js";
import { Header } from "./parts/header.js";
import { Crawl } from "./views/crawl/crawl.js";
import { Crawls } from "./views/crawls.js";
import { NewCrawl } from "./views/new-crawl.js";
import { EditSchedule, NewSchedule } from "./views/schedule-form.js";
import { Schedule } from "./views/schedule.js";
import { Schedules } from "./views/schedules.js";
import { Workers } from "./views/workers.js";

function viewAt([first = "crawls", name, tab]) {
  if (first === "crawls") return ["crawls", name ? Crawl : Crawls];
  if (first === "schedules") return ["schedules", !name ? Schedules : tab === "edit" ? EditSchedule : Schedule];
  const others = new Map([
    ["new", ["crawls", NewCrawl]],
    ["new-schedule", ["schedules", NewSchedule]],
    ["workers", ["workers", Workers]],
  ]);
  return others.get(first) ?? ["", Nowhere];
}

function Nowhere() {
  useTitle("Not found");
  return html`<h1>There is nothing at this address</h1>
    <p><a href="#/">See the crawls</a></p>`;
}

/** It asks by itself, because a form would never find out that the server is back. */
function Away() {
  useData((signal) => get("health", {}, signal), [], { every: 2000 });
  return html`<div class="callout bad away" role="alert">
    <p>The server does not answer, so this may be out of date.</p>
  </div>`;
}

function App() {
  const { path, query } = place.use();
  const [section, View] = viewAt(path);
  const [said, away] = [notice.use(), isAway.use()];
  const [main, hasMoved] = [useRef(), useRef(false)];
  // As after following a link to another document. A tab or a filter that is still there keeps the focus.
  useEffect(() => {
    if (hasMoved.current && !main.current.contains(document.activeElement)) {
      main.current.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    hasMoved.current = true;
  }, [path.join("/"), query.url]);
  return html`
    <${Header} section=${section} />
    <main ref=${main} tabindex="-1">
      ${away && html`<${Away} />`}
      <${View} key=${[path[1], query.from].join("/")} name=${path[1]} tab=${path[2]} query=${query} />
    </main>
    <div class="notices" role="status">
      ${
        said &&
        html`<div class="notice ${said.kind}">
          <p>${said.text}</p>
          <button type="button" aria-label="Dismiss" onClick=${() => notice.set(null)}>×</button>
        </div>`
      }
    </div>
    <${Dialogs} />
  `;
}

render(html`<${App} />`, document.getElementById("app"));
