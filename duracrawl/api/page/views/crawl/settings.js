// Changing a crawl, and parsing its stored pages again. Both send only what the user has changed.

import { fieldsOfBody } from "../../forms/fields.js";
import { Form, useForm, withApi } from "../../forms/form.js";
import { crawlAddress, go } from "../../lib/address.js";
import { tell } from "../../lib/notices.js";
import { crawlPath, send } from "../../lib/server.js";
import { html } from "../../lib/ui.js";
import { flagsIn } from "../../lib/words.js";

export const Settings = withApi(({ api, crawl }) => {
  const fields = fieldsOfBody(api, "CrawlChanges").map((field) =>
    field.name === "seeds" ? { ...field, label: "Seeds to add" } : field,
  );
  const form = useForm(fields, crawl.settings);
  const askedFor = flagsIn(crawl.reason).filter((name) => fields.some((field) => field.name === name));
  async function save() {
    const hasChanges = Object.keys(form.changes()).length > 0;
    if (hasChanges) await send("PATCH", crawlPath(crawl.id), form.changes());
    go(crawlAddress(crawl.id));
    tell(hasChanges ? "Saved." : "Nothing was changed.");
  }
  return html`<${Form}
    form=${form}
    first=${[...new Set([...askedFor, "max_pages", "max_time", "max_depth", "delay", "seeds"])]}
    submit="Save changes"
    onSubmit=${save}
  >
    <p class="lead">
      Changes apply to what has yet to be fetched, and a finished crawl that gains work goes on. Credentials are never
      shown, and stay unless you give new ones.
    </p>
  <//>`;
});

export const Reparse = withApi(({ api, crawl }) => {
  const form = useForm(fieldsOfBody(api, "Reparse"), crawl.settings);
  async function reparse() {
    await send("POST", crawlPath(crawl.id, "reparse"), form.changes());
    go(crawlAddress(crawl.id, form.values.item || form.values.field ? "items" : "pages"));
  }
  return html`<${Form}
    form=${form}
    first=${["item", "field", "content", "remove", "extract"]}
    submit="Reparse"
    onSubmit=${reparse}
  >
    <p class="lead">
      Reads the stored pages again with these selectors, and makes no request. The crawl has to have ended.
    </p>
  <//>`;
});
