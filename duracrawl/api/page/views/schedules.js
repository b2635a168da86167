// All schedules.

import { address, crawlAddress } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { get } from "../lib/server.js";
import { html, useTitle } from "../lib/ui.js";
import { until } from "../lib/words.js";
import { Badge, Empty, Filter, Labels, Loaded, Rows, Seeds } from "../parts/bits.js";

export const timing = ({ when }) => when.replace(/^./, (letter) => letter.toUpperCase());

const withLabel = (contains) => address(["schedules"], { contains });

export function Schedules({ query }) {
  useTitle("Schedules");
  const schedules = useData((signal) => get("schedules", {}, signal), [], { every: 3000 });
  const wanted = (query.contains ?? "").trim().toLowerCase();
  const matches = ({ name, seeds, labels }) =>
    [name, ...seeds, ...Object.entries(labels).map((pair) => pair.join("="))].some((text) =>
      text.toLowerCase().includes(wanted),
    );
  const list = (all) => {
    if (!all.length)
      return html`<${Empty}>
        <h2>No schedules yet</h2>
        <p>A schedule crawls a site again and again, and tells what has changed.</p>
      <//>`;
    const row = (each) => html`<${Row} key=${each.name} schedule=${each} />`;
    return html`<${Rows} of=${all.filter(matches)} row=${row}>No schedule matches.<//>`;
  };
  return html`
    <div class="heading">
      <h1>Schedules</h1>
      <a class="button" href="#/new-schedule">New schedule</a>
    </div>
    <section class="card" aria-label="Schedules">
      <div class="toolbar"><${Filter} value=${query.contains} label="Find by name, seed or label" /></div>
      <${Loaded} from=${schedules}>${list}<//>
    </section>
  `;
}

function Row({ schedule }) {
  const { name, state, seeds, labels, next_run_at, last_run, last_run_state } = schedule;
  return html`<li class="crawl">
    <div class="what">
      <a class="name" href=${address(["schedules", name])}>${name}</a>
      <p class="muted"><${Seeds} of=${seeds} /> <${Labels} of=${labels} leadTo=${withLabel} /></p>
    </div>
    <div><${Badge} of=${state} /></div>
    <div><b>${timing(schedule)}</b>${next_run_at && html`<p class="muted">Next: ${until(next_run_at)}</p>`}</div>
    <p class="muted started">
      ${last_run ? html`<a href=${crawlAddress(last_run)}>Last run: ${last_run_state}</a>` : "No run yet"}
    </p>
  </li>`;
}
