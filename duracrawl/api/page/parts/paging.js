// Long lists are shown a stretch at a time. The parameter `at` has where each stretch so far began.

import { filtered, go } from "../lib/address.js";
import { html } from "../lib/ui.js";

export const ROWS = 25;
const MOST_REQUESTS = 200;

const startsIn = (query) => (query.at ?? "").split(",").filter((start) => /^\d+$/.test(start));
export const startOf = (query) => Number(startsIn(query).at(-1) ?? 0);

/** For a route that takes `offset`. */
export async function byOffset(query, load) {
  const rows = await load({ offset: startOf(query), limit: ROWS + 1 });
  return { rows: rows.slice(0, ROWS), next: rows.length > ROWS ? startOf(query) + ROWS : null };
}

/** For a route that takes `after`. It reads only so far for one answer, so a rare match takes several. */
export async function byCursor(query, name, load, wanted = ROWS) {
  const found = { rows: [], next: startOf(query) };
  for (let asked = 0; asked < MOST_REQUESTS && found.next !== null && found.rows.length < wanted; asked++) {
    const answer = await load({ after: found.next, limit: wanted - found.rows.length });
    Object.assign(found, { rows: found.rows.concat(answer[name]), next: answer.next });
  }
  return found;
}

export function Pager({ query, next, isLoading }) {
  const starts = startsIn(query);
  const turn = (words, to) =>
    html`<button
      type="button"
      aria-disabled=${!to}
      onClick=${() => to && !isLoading && go(filtered({ at: to.join(",") }))}
    >
      ${words}
    </button>`;
  return (
    (starts.length > 0 || next !== null) &&
    html`<div class="pager">
      ${turn("Previous", starts.length > 0 && starts.slice(0, -1))}<span class="muted">Page ${starts.length + 1}</span
      >${turn("Next", next !== null && [...starts, next])}
    </div>`
  );
}
