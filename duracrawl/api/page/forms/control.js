// One field of a form, with its label, help and error.

import { html, useId } from "../lib/ui.js";
import { countOf } from "../lib/words.js";
import { seedsIn } from "./fields.js";
import { EXAMPLES } from "./layout.js";

const INPUT_TYPES = { secret: "password", time: "datetime-local" };

export function Control({ field, form }) {
  const id = useId();
  const { name, kind, label, options, isRequired } = field;
  const value = form.values[name];
  const error = form.problem?.field === name && form.problem.text;
  const seeds = kind === "seeds" && seedsIn(value).length;
  const common = { id, name, "aria-describedby": `${id}-help`, "aria-invalid": Boolean(error) };
  const help = html`<div id="${id}-help">
    ${error && html`<p class="error" role="alert">${error}</p>`}
    <p class="help">${seeds > 1 && html`<b>${countOf(seeds, "seed")}. </b>`}${field.help}</p>
  </div>`;

  if (kind === "switch") {
    return html`<div class="field switch">
      <input
        type="checkbox"
        ...${common}
        checked=${value}
        onChange=${({ target }) => form.set(name, target.checked)}
      /><label for=${id}>${label}</label>${help}
    </div>`;
  }
  if (kind === "checks") {
    const toggle = (choice) =>
      form.set(
        name,
        options.map(([each]) => each).filter((each) => value.includes(each) !== (each === choice)),
      );
    return html`<fieldset class="field wide" aria-describedby="${id}-help">
      <legend>${label}</legend>
      <div class="checks">
        ${options.map(([choice, words]) => html`<label><input type="checkbox" name=${name} checked=${value.includes(choice)} onChange=${() => toggle(choice)} />${words}</label>`)}
      </div>
      ${help}
    </fieldset>`;
  }
  const set = ({ target }) => form.set(name, target.value);
  const typed = {
    ...common,
    value,
    onInput: set,
    required: isRequired,
    placeholder: EXAMPLES[name],
    spellcheck: false,
    autocapitalize: "off",
  };
  const control =
    kind === "select"
      ? html`<select ...${common} value=${value} onChange=${set}>
          ${options.map(([choice, words]) => html`<option key=${choice} value=${choice}>${words}</option>`)}
        </select>`
      : kind === "lines" || kind === "seeds"
        ? html`<textarea ...${typed} rows=${Math.min(Math.max(value.split("\n").length, 2), 10)} />`
        : html`<input
            ...${typed}
            type=${INPUT_TYPES[kind] ?? "text"}
            autocomplete=${kind === "secret" ? "new-password" : "off"}
          />`;
  return html`<div class="field ${kind === "seeds" ? "wide" : ""}">
    <label for=${id}>${label}</label>${control}${help}
  </div>`;
}
