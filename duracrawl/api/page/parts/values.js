// What was found on pages: fields, and items as a table.

import { html } from "../lib/ui.js";
import { valueText } from "../lib/words.js";
import { Facts, Table } from "./bits.js";

const MOST_ITEMS = 200;

const Value = ({ of }) => valueText(of) || html`<span class="muted">nothing</span>`;

/** `rows` have `fields`. `last` is one more column: its name, and what it shows of a row. */
export function ItemTable({ rows, last }) {
  const names = [...new Set(rows.flatMap(({ fields }) => Object.keys(fields)))];
  return html`<${Table} label="Items" columns=${last ? [...names, last.name] : names}>
    ${rows.map(
      (row) =>
        html`<tr>
          ${names.map((name) => html`<td><${Value} of=${row.fields[name]} /></td>`)}${last && html`<td>${last.show(row)}</td>`}
        </tr>`,
    )}
  <//>`;
}

/** The fields, items and text of one page. */
export function Content({ page: { fields, items, text } }) {
  return html`
    ${
      Object.keys(fields).length > 0 &&
      html`<h3>Fields</h3>
        <${Facts} of=${Object.entries(fields).map(([name, value]) => [name, html`<${Value} of=${value} />`])} />`
    }
    ${
      items.length > 0 &&
      html`<h3>Items <span class="count">${items.length}</span></h3>
        <div class="framed"><${ItemTable} rows=${items.slice(0, MOST_ITEMS).map((each) => ({ fields: each }))} /></div>
        ${items.length > MOST_ITEMS && html`<p class="muted">These are the first ${MOST_ITEMS}.</p>`}`
    }
    <h3>Text</h3>
    ${text ? html`<pre class="text" dir="auto">${text}</pre>` : html`<p class="muted">It has no text.</p>`}
  `;
}
