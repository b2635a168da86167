// What a crawl's user should know. Each remark is drawn from the latest status, so it goes when it is no longer true.

import { crawlAddress } from "../../lib/address.js";
import { html } from "../../lib/ui.js";
import { countOf, inPageWords, number, sentence, until } from "../../lib/words.js";
import { Callout } from "../../parts/bits.js";
import { limitWords } from "../../parts/crawl-list.js";

export function Remarks({ crawl, tab }) {
  const { id, state, reason, limit, queued, waiting_for, waiting_until, reparse, notes, never_matched, unmatched } =
    crawl;
  const link = (words, to) => tab !== to && html`<a class="button" href=${crawlAddress(id, to)}>${words}</a>`;
  const remarks = [
    reason && {
      kind: state === "failed" ? "bad" : "warning",
      text: sentence(reason),
      action: /`crawl update/.test(reason) && link("Open Settings", "settings"),
    },
    limit && {
      kind: "warning",
      text: `It stopped at its ${limitWords(limit)}, with ${countOf(queued, "URL")} left.`,
      action: link("Raise the limit", "settings"),
    },
    state === "cancelled" &&
      queued > 0 && {
        text: `It is cancelled, so it fetches the ${countOf(queued, "URL")} left only if you resume it.`,
      },
    reparse?.left > 0 && { text: `Reparsing: ${countOf(reparse.done, "page")} done, ${number(reparse.left)} left.` },
  ];
  // These come and go, or are many, and would push the other tabs' rows about.
  const lesser = [
    waiting_for &&
      state !== "running" && {
        text: `Waiting for ${waiting_for}${waiting_until ? `, until ${until(waiting_until)}` : ""}.`,
        action: crawl.counts.retrying > 0 && link("See the URLs", "urls"),
      },
    never_matched.length > 0 && {
      kind: "warning",
      text: `Nothing has matched ${never_matched.join(", ")} on any page.`,
      action: link("Reparse", "reparse"),
    },
    unmatched > 0 && { kind: "warning", text: `--content matched nothing on ${countOf(unmatched, "page")}.` },
    ...notes.map((text) => ({ text })),
  ];
  return [...remarks, ...(tab ? [] : lesser)].map(
    (remark) => remark && html`<${Callout} kind=${remark.kind} action=${remark.action}>${inPageWords(remark.text)}<//>`,
  );
}
