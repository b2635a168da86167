// One schedule, and its runs.

import { address, crawlAddress, go } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { get, schedulePath, send } from "../lib/server.js";
import { html, useTitle } from "../lib/ui.js";
import { countOf, inPageWords, number, until } from "../lib/words.js";
import { About } from "../parts/about.js";
import { Action, Badge, Callout, Labels, Loaded, Seeds } from "../parts/bits.js";
import { CrawlList } from "../parts/crawl-list.js";
import { confirmed } from "../parts/dialogs.js";
import { timing } from "./schedules.js";

export function Schedule({ name, query }) {
  useTitle(name);
  const loaded = useData((signal) => get(schedulePath(name), {}, signal), [name], { every: 2000 });
  const post = (action) => send("POST", schedulePath(name, action));
  async function remove() {
    if (!(await confirmed(`Remove ${name}?`, "It starts no more runs. Its crawls stay.", "Remove schedule"))) return;
    await send("DELETE", schedulePath(name));
    go("#/schedules");
    return `Removed ${name}.`;
  }
  const show = (schedule) => {
    const { state, seeds, labels, settings, next_run_at, keep, skipped, note, seed_count } = schedule;
    const facts = [
      ["When", timing(schedule)],
      ["Next run", next_run_at ? until(next_run_at) : "None"],
      ["Keeps", keep ? `The latest ${countOf(keep, "run")}` : "Every run"],
      skipped && ["Skipped", `${countOf(skipped, "run")}, as the one before was unfinished`],
      ["Seeds", number(seed_count)],
      ["Has", ["credentials", "webhook", "alerts"].filter((each) => schedule[`has_${each}`]).join(", ")],
    ];
    return html`
      <div class="heading">
        <div>
          <h1>${name} <${Badge} of=${state} /></h1>
          <p class="muted"><${Seeds} of=${seeds} /> <${Labels} of=${labels} /></p>
        </div>
        <div class="buttons">
          <${Action} run=${async () => go(crawlAddress((await post("run")).id))}>Run now<//>
          <${Action} run=${async () => void (await post(state === "active" ? "pause" : "resume"))}>
            ${state === "active" ? "Pause" : "Resume"}
          <//>
          <a class="button" href=${address(["schedules", name, "edit"])}>Edit</a>
          <${Action} class="danger" run=${remove}>Remove<//>
        </div>
      </div>
      ${state === "interrupted" && html`<${Callout} kind="warning">Nothing keeps its time, so it does not run. “Resume” starts it again.<//>`}
      ${note && html`<${Callout} kind="warning">${inPageWords(note)}<//>`}
      <div class="columns even"><${About} facts=${facts} settings=${settings} /></div>
      <section class="card">
        <h2 class="toolbar">Runs</h2>
        <${CrawlList} query=${query} filters=${{ schedule: name }}>It has not run yet.<//>
      </section>
    `;
  };
  return html`<a class="back" href="#/schedules">All schedules</a>${!loaded.data && html`<h1>${name}</h1>`}<${Loaded}
      from=${loaded}
    >
      ${show}
    <//>`;
}
