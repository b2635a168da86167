// Searching the text of a crawl's pages.

import { crawlAddress, go } from "../../lib/address.js";
import { useData } from "../../lib/data.js";
import { crawlPath, get } from "../../lib/server.js";
import { html, useEffect, useState } from "../../lib/ui.js";
import { Address, Empty, Loaded, Rows } from "../../parts/bits.js";

const HITS = 30;

export function Search({ crawl, query: { words = "" } }) {
  const [typed, setTyped] = useState(words);
  useEffect(() => setTyped(words), [words]);
  function onSubmit(event) {
    event.preventDefault();
    go(crawlAddress(crawl.id, "search", { words: typed.trim() }));
  }
  return html`<section class="card" aria-label="Search">
    <form class="toolbar" role="search" onSubmit=${onSubmit}>
      <input
        class="filter"
        type="search"
        aria-label="Words to look for"
        placeholder="Words to look for"
        value=${typed}
        onInput=${({ target }) => setTyped(target.value)}
      />
      <button class="primary">Search</button>
    </form>
    ${words ? html`<${Hits} key=${words} crawl=${crawl} words=${words} />` : html`<${Empty}>Finds the sections of this crawl's pages that match your words best.<//>`}
  </section>`;
}

function Hits({ crawl, words }) {
  const hits = useData((signal) => get(crawlPath(crawl.id, "search"), { query: words, limit: HITS }, signal), [words], {
    version: crawl.finished_at,
  });
  const row = ({ url, title, headings, snippet }) =>
    html`<li>
      <div class="what">
        <a class="name" dir="auto" href=${crawlAddress(crawl.id, "url", { url })}
          >${[...new Set([title, ...headings])].filter(Boolean).join(" › ") || "No title"}</a
        >
        <p class="muted"><${Address} of=${url} /></p>
        <p dir="auto">${marked(snippet, words)}</p>
      </div>
    </li>`;
  return html`<${Loaded}
    from=${hits}
    waiting="Searching. The first search of a crawl makes its index, which takes a while for a large one."
  >
    ${(found) => html`<${Rows} of=${found} row=${row}>No page has these words.<//>`}
  <//>`;
}

function marked(text, words) {
  const wanted = words.match(/[\p{L}\p{N}]{2,}/gu);
  return wanted
    ? text
        .split(new RegExp(`(${wanted.join("|")})`, "iu"))
        .map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part))
    : text;
}
