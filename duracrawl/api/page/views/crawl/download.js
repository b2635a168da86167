// Taking a crawl's results away.

import { fieldsOfQuery } from "../../forms/fields.js";
import { Form, useForm, withApi } from "../../forms/form.js";
import { tell } from "../../lib/notices.js";
import { crawlPath, download } from "../../lib/server.js";
import { html, useState } from "../../lib/ui.js";
import { countOf } from "../../lib/words.js";
import { Callout } from "../../parts/bits.js";

const FORMATS = {
  jsonl: ["JSON Lines", "Every field, for programs."],
  csv: ["CSV", "For a spreadsheet."],
  parquet: ["Parquet", "Typed columns, for data tools."],
  chunks: ["Chunks", "Passages with their headings, for a model's search."],
  "llms-txt": ["llms.txt", "An index of the site, for models."],
  warc: ["WARC", "The responses as they came, for an archive."],
  wacz: ["WACZ", "An archive that can be replayed in a browser."],
};
const TABLES = ["jsonl", "csv", "parquet"];
const ROWS = {
  pages: ["Pages", "A row for each page."],
  items: ["Items", "A row for each item."],
  links: ["Links", "A row for each link."],
};

export const Download = withApi(DownloadForm);

function lacks({ settings, missing_resources }) {
  if (!settings.resources) return "This crawl stored no images, style sheets or scripts. “Store resources” does that.";
  const missing = Object.values(missing_resources).reduce((sum, count) => sum + count, 0);
  const causes = Object.keys(missing_resources).join(", ");
  return missing > 0 && `The archive will lack ${countOf(missing, "resource")} that the crawl did not get: ${causes}.`;
}

function DownloadForm({ api, crawl }) {
  const [format, setFormat] = useState("jsonl");
  const [rows, setRows] = useState(crawl.items ? "items" : "pages");
  const form = useForm(
    fieldsOfQuery(api, "/crawls/{id}/export").filter(({ name }) => name !== "format" && !(name in ROWS)),
  );
  const isTable = TABLES.includes(format);
  async function start() {
    await download(crawlPath(crawl.id, "export"), {
      ...form.body(),
      format,
      ...(isTable && rows !== "pages" && { [rows]: true }),
    });
    tell(`The download has begun.${crawl.finished_at ? "" : " It has the results so far."}`);
  }
  const options = (legend, all, chosen, choose) =>
    html`<fieldset class="field options">
      <legend>${legend}</legend>
      <div>
        ${Object.entries(all).map(
          ([value, [title, words]]) =>
            html`<label key=${value}>
              <input
                type="radio"
                name=${legend.toLowerCase()}
                checked=${value === chosen}
                onChange=${() => choose(value)}
              /><b>${title}</b> <span class="muted">${words}</span>
            </label>`,
        )}
      </div>
    </fieldset>`;
  return html`<${Form} form=${form} first=${[]} submit="Download" onSubmit=${start}>
    ${options("Format", FORMATS, format, setFormat)}${isTable && options("Rows", ROWS, rows, setRows)}
    ${["warc", "wacz"].includes(format) && lacks(crawl) && html`<${Callout} kind="warning">${lacks(crawl)}<//>`}
  <//>`;
}
