// The small things that many views have.

import { address, filtered, go } from "../lib/address.js";
import { refreshAll } from "../lib/data.js";
import { notice, tell } from "../lib/notices.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { inPageWords, number, shownUrl, when } from "../lib/words.js";

export const TYPING_MS = 250;

export const Badge = ({ of }) => html`<span class="badge ${of}">${of.replace("_", " ")}</span>`;
export const Time = ({ of }) => html`<time datetime=${of}>${when(of)}</time>`;
export const Empty = ({ children }) => html`<div class="empty">${children}</div>`;
/** A list of `row(each)`, or `children` if there is none. */
export const Rows = ({ of, row, children }) =>
  of.length
    ? html`<ul class="rows">
        ${of.map(row)}
      </ul>`
    : html`<${Empty}>${children}<//>`;
export const Callout = ({ kind = "", action, children }) =>
  html`<div class="callout ${kind}">
    <p>${children}</p>
    ${action}
  </div>`;

export const Labels = ({ of, leadTo = (label) => address([], { label }) }) =>
  Object.entries(of).map(([name, value]) => html`<a class="tag" href=${leadTo(`${name}=${value}`)}>${name}=${value}</a>`);

/** A long one goes to the next line between its parts, not inside a word. */
export const Address = ({ of }) =>
  shownUrl(of)
    .split(/(?<=[/?&_=])/)
    .map((part) => html`${part}<wbr />`);

export const Seeds = ({ of, most = 3 }) =>
  of.slice(0, most).map(shownUrl).join(", ") + (of.length > most ? " and more" : "");

/** A crawled address is a link only if it is one to the web. */
export const OutsideLink = ({ to, children, ...rest }) =>
  /^https?:\/\//.test(to ?? "") &&
  html`<a href=${to} target="_blank" rel="noopener noreferrer" ...${rest}
    >${children}<span aria-hidden="true"> ↗</span></a
  >`;

export const Facts = ({ of, class: kind = "facts" }) =>
  html`<dl class=${kind}>
    ${of
      .filter((fact) => fact && (fact[1] || fact[1] === 0))
      .map(
        ([name, value]) =>
          html`<div key=${name}>
            <dt>${name}</dt>
            <dd>${value}</dd>
          </div>`,
      )}
  </dl>`;

/** What `useData` gave: its error for as long as there is one, and `children(data)`. */
export function Loaded({ from: { data, error, isLoading }, waiting = "Loading…", children }) {
  const show = [children].flat().find((child) => typeof child === "function");
  return html`
    ${error && error.status !== 0 && html`<div role="alert" class="callout bad"><p>${inPageWords(error.message)}</p></div>`}
    ${data === undefined ? !error && html`<div class="empty waiting" role="status">${waiting}</div>` : html`<div class="loaded" aria-busy=${isLoading}>${show(data)}</div>`}
  `;
}

/** A button that says what came of `run`. While busy it is not `disabled`, which would take the focus from it. */
export function Action({ run, children, ...rest }) {
  const [isBusy, setBusy] = useState(false);
  async function onClick() {
    if (isBusy) return;
    setBusy(true);
    notice.set(null);
    try {
      const said = await run();
      if (said) tell(said);
    } catch (error) {
      tell(inPageWords(error.message), "trouble");
    }
    setBusy(false);
    refreshAll();
  }
  return html`<button type="button" aria-disabled=${isBusy} onClick=${onClick} ...${rest}>${children}</button>`;
}

/** A box whose text is the parameter `name` of the address. */
export function Filter({ name = "contains", value = "", label }) {
  const [typed, setTyped] = useState(null);
  const timer = useRef();
  useEffect(() => () => clearTimeout(timer.current), []);
  function onInput({ target }) {
    const view = location.hash;
    setTyped(target.value);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      if (view.split("?")[0] === location.hash.split("?")[0]) go(filtered({ [name]: target.value }), { replace: true });
      setTyped(null);
    }, TYPING_MS);
  }
  return html`<input
    class="filter"
    type="search"
    aria-label=${label}
    placeholder=${label}
    value=${typed ?? value}
    onInput=${onInput}
    spellcheck=${false}
    autocapitalize="off"
  />`;
}

/** A list whose choice is the parameter `name` of the address. `options` are pairs of a value and its words. */
export const Choice = ({ name, value = "", label, options }) =>
  html`<select aria-label=${label} value=${value} onChange=${({ target }) => go(filtered({ [name]: target.value }))}>
    ${options.map(([each, words]) => html`<option key=${each} value=${each}>${words}</option>`)}
  </select>`;

export const Tab = ({ to, isCurrent, count, children }) =>
  html`<a href=${to} aria-current=${isCurrent ? "page" : null}
    >${children}${count > 0 && html` <span class="count">${number(count)}</span>`}</a
  >`;

/** It scrolls sideways where it is too wide, by keyboard too. */
export const Table = ({ label, columns, children, class: kind }) =>
  html`<div class="scrolls" role="group" aria-label=${label} tabindex="0">
    <table class=${kind}>
      <thead>
        <tr>
          ${columns.map((column) => html`<th scope="col">${column}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${children}
      </tbody>
    </table>
  </div>`;
