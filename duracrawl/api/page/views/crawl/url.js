// One URL: its page if it has one, and how it came to be in its state.

import { crawlAddress } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, fileAddress, get } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { inPageWords, shownUrl, until } from "../../lib/words.js";
import { Action, Address, Badge, Facts, Loaded, OutsideLink, Time } from "../../parts/bits.js";
import { Content } from "../../parts/values.js";
import { retry } from "./urls.js";

export const UrlLink = ({ crawl, url }) =>
  html`<a href=${crawlAddress(crawl.id, "url", { url })}><${Address} of=${url} /></a>`;

export function Url({ crawl, query: { url = "/" } }) {
  async function load(signal) {
    const explanation = await get(crawlPath(crawl.id, "explain"), { url }, signal);
    // A resource has an explanation, and no record.
    const record = await get(crawlPath(crawl.id, "page"), { url }, signal).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );
    return { explanation, page: record?.state === "completed" && record, redirect: record?.redirects_to };
  }
  const loaded = useData(load, [url], { version: [crawl.updated_at, crawl.counts, crawl.reparse] });
  const link = (to) => to && html`<${UrlLink} crawl=${crawl} url=${to} />`;
  return html`<${Loaded} from=${loaded}>
    ${({ explanation, page, redirect }) => {
      const { state, rule, reason, path, attempts, retry_at } = explanation;
      const facts = [
        ["Reason", inPageWords(reason)],
        ["Rule", inPageWords(rule)],
        ["Next attempt", retry_at && until(retry_at)],
        ["Redirects to", link(redirect)],
        ...(page
          ? [
              ["Type", page.content_type],
              ["Language", page.language],
              ["Published", page.published],
              ["Description", page.description],
              ["Duplicate of", link(page.duplicate_of)],
            ]
          : []),
      ];
      const attempt = ({ started_at, finished_at, status, error }) =>
        html`<li>
          <${Time} of=${started_at} />:
          <span class=${error ? "bad" : ""}
            >${error ? inPageWords(error) : status ? `HTTP ${status}` : "no request"}</span
          >, in ${Date.parse(finished_at) - Date.parse(started_at)} ms
        </li>`;
      return html`
        <div class="heading">
          <div>
            <h2 class="large">
              <bdi>${page?.title || shownUrl(explanation.url)}</bdi> <${Badge} of=${state ?? "unknown"} />
            </h2>
            <p class="muted"><${OutsideLink} to=${explanation.url}>${explanation.url}<//></p>
          </div>
          ${["failed", "retrying"].includes(state) && html`<${Action} run=${() => retry(crawl, { url: explanation.url })}>Retry now<//>`}
        </div>
        <div class=${page ? "columns" : ""}>
          ${page && html`<section class="card padded" aria-label="Content"><${Content} page=${page} />${crawl.settings.screenshot && html`<${Picture} key=${page.url} id=${crawl.id} url=${page.url} />`}</section>`}
          <section class="card padded" aria-label="Explanation">
            <h3>Why</h3>
            <${Facts} of=${facts} />
            ${
              path.length > 0 &&
              html`<h3>How it was found</h3>
                <ol class="steps">
                  ${path.map((step) => html`<li>${link(step)}</li>`)}
                </ol>`
            }
            ${
              attempts.length > 0 &&
              html`<h3>Attempts</h3>
                <ol class="steps">
                  ${attempts.map(attempt)}
                </ol>`
            }
          </section>
        </div>
      `;
    }}
  <//>`;
}

function Picture({ id, url }) {
  const source = useData(() => fileAddress(crawlPath(id, "screenshot"), { url }), [url]).data;
  return (
    source &&
    html`<img
      class="framed"
      src=${source}
      alt="The page as the browser showed it"
      onError=${({ target }) => (target.hidden = true)}
    />`
  );
}
