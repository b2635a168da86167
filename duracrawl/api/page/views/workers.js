// Who does the work, and what waits for them.

import { crawlAddress } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { get } from "../lib/server.js";
import { html, useTitle } from "../lib/ui.js";
import { countOf, duration, number } from "../lib/words.js";
import { Callout, Loaded, Rows, Table, Time } from "../parts/bits.js";

const useRoster = (every) => useData((signal) => get("workers", {}, signal), [], { every });
const Missing = ({ roles }) =>
  roles?.length > 0 &&
  html`<${Callout} kind="bad">
    No worker is on duty for ${roles.join(", ")}, so crawls wait. Whoever runs this server has to start one.
  <//>`;

export const MissingWorkers = () => html`<${Missing} roles=${useRoster(5000).data?.missing} />`;

export function Workers() {
  useTitle("Workers");
  const show = ({ workers, missing, backlog, backlog_seconds }) => html`
    <${Missing} roles=${missing} />
    <section class="card" aria-label="Workers">
      <${Rows} of=${workers} row=${(worker) => html`<${Row} key=${worker.name} ...${worker} />`}>No worker is on duty.<//>
    </section>
    ${
      Object.keys(backlog).length > 0 &&
      html`<section class="card">
        <h2 class="toolbar">Waiting for a worker</h2>
        <${Table} label="Waiting tasks" columns=${["Role", "Tasks", "Longest wait"]}>
          ${Object.entries(backlog).map(
            ([role, tasks]) =>
              html`<tr key=${role}>
                <td>${role}</td>
                <td>${number(tasks)}</td>
                <td>${duration(backlog_seconds[role] ?? 0)}</td>
              </tr>`,
          )}
        <//>
      </section>`
    }
  `;
  return html`<div class="heading"><h1>Workers</h1></div>
    <${Loaded} from=${useRoster(2000)}>${show}<//>`;
}

const Row = ({ name, roles, started_at, holds }) =>
  html`<li>
    <div class="what">
      <p class="name">${name}</p>
      <p class="muted">${roles.join(", ")}${started_at && html` · since <${Time} of=${started_at} />`}</p>
      ${holds.map(({ crawl, site, activity, progress }) => html`<p class="muted"><a href=${crawlAddress(crawl)}>${crawl}</a> · ${[site, activity, progress].filter(Boolean).join(" · ")}</p>`)}
    </div>
    <span class="badge ${holds.length ? "running" : ""}">${holds.length ? countOf(holds.length, "task") : "idle"}</span>
  </li>`;
