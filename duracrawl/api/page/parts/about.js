// The two cards that describe a crawl or a schedule.

import { fieldsOfBody, shown, useApi } from "../forms/fields.js";
import { html } from "../lib/ui.js";
import { valueText } from "../lib/words.js";
import { Facts } from "./bits.js";

export const About = ({ facts, settings }) => html`
  <section class="card padded">
    <h2>About</h2>
    <${Facts} of=${facts} />
  </section>
  <section class="card padded">
    <h2>Settings</h2>
    <${ChosenSettings} of=${settings} />
  </section>
`;

/** Those that are not the defaults. */
function ChosenSettings({ of }) {
  const api = useApi().data;
  if (!api) return null;
  const words = (field, value) =>
    value === true
      ? "Yes"
      : field.kind === "select"
        ? new Map(field.options).get(value)
        : html`<span class="lines">${valueText(value)}</span>`;
  const chosen = fieldsOfBody(api, "NewCrawl").filter((field) => String(shown(field, of)) !== String(shown(field, {})));
  return chosen.length
    ? html`<${Facts} of=${chosen.map((field) => [field.label, words(field, shown(field, of))])} />`
    : html`<p class="muted">All are the defaults.</p>`;
}
