// Adding a schedule, and changing one.

import { fieldsOfBody, useApi } from "../forms/fields.js";
import { Form, useForm } from "../forms/form.js";
import { Trial } from "../forms/trial.js";
import { address, go } from "../lib/address.js";
import { useData } from "../lib/data.js";
import { tell } from "../lib/notices.js";
import { get, schedulePath, send } from "../lib/server.js";
import { html, useTitle } from "../lib/ui.js";
import { Loaded } from "../parts/bits.js";
import { WithModel } from "./new-crawl.js";

const FIRST = ["seeds", "name", "every", "cron", "time_zone", "keep", "max_pages", "label"];

export function NewSchedule({ query }) {
  useTitle("New schedule");
  return html`
    <a class="back" href="#/schedules">All schedules</a>
    <div class="heading"><h1>New schedule</h1></div>
    <${WithModel} id=${query.from} show=${(api, model) => html`<${AddForm} api=${api} model=${model} />`} />
  `;
}

function AddForm({ api, model }) {
  const form = useForm(fieldsOfBody(api, "NewSchedule"), model);
  const add = async () => go(address(["schedules", (await send("POST", "schedules", form.body())).name]));
  return html`<div class="columns">
    <${Form} form=${form} first=${FIRST} submit="Add schedule" onSubmit=${add} /><${Trial} api=${api} form=${form} />
  </div>`;
}

export function EditSchedule({ name }) {
  useTitle(`Edit ${name}`);
  const load = async (signal) => ({
    ...(await get(schedulePath(name), {}, signal)),
    seeds: await get(schedulePath(name, "seeds"), {}, signal),
  });
  const [api, loaded] = [useApi(), useData(load, [name])];
  return html`
    <a class="back" href=${address(["schedules", name])}>${name}</a>
    <div class="heading"><h1>Edit ${name}</h1></div>
    <${Loaded} from=${api}>
      ${(described) => html`<${Loaded} from=${loaded}>${(schedule) => html`<${EditForm} api=${described} schedule=${schedule} />`}<//>`}
    <//>
  `;
}

function EditForm({ api, schedule: { name, seeds, labels, settings, every, cron, time_zone, keep } }) {
  const known = { ...settings, seeds, label: labels, every, cron, keep, time_zone: cron && time_zone };
  const form = useForm(fieldsOfBody(api, "ScheduleChanges"), known);
  async function save() {
    const [changes, all] = [form.changes(), form.body()];
    // The three are judged together.
    if (["every", "cron", "time_zone"].some((each) => each in changes)) {
      if (Boolean(all.every) === Boolean(all.cron))
        throw new Error("Fill in either --every or --cron, and leave the other empty.");
      Object.assign(changes, { every: all.every, cron: all.cron, time_zone: all.cron && (all.time_zone ?? "UTC") });
    }
    const hasChanges = Object.keys(changes).length > 0;
    if (hasChanges) await send("PATCH", schedulePath(name), changes);
    go(address(["schedules", name]));
    tell(hasChanges ? "Saved, for its later runs." : "Nothing was changed.");
  }
  return html`
    <div class="columns">
      <${Form} form=${form} first=${FIRST} submit="Save changes" onSubmit=${save}>
        <p class="lead">
          Its credentials, alerts and webhook are never shown. They stay unless you give new ones, or have it forget
          them under “More”.
        </p>
      <//>
      <${Trial} api=${api} form=${form} />
    </div>
  `;
}
