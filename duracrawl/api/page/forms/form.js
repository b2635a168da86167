// A form: the everyday fields first, the rest in groups that say how many of theirs are set, and errors at their fields.

import { refreshAll } from "../lib/data.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { flagsIn, inPageWords } from "../lib/words.js";
import { Loaded } from "../parts/bits.js";
import { Control } from "./control.js";
import { sent, shown, useApi } from "./fields.js";
import { GROUPS } from "./layout.js";

const differ = (one, other) => JSON.stringify(one) !== JSON.stringify(other);
const groupOf = ({ name }) => Object.keys(GROUPS).find((title) => name in GROUPS[title]) ?? "More";

/** A view that is also given `api`, once that has loaded. */
export const withApi = (View) => (props) =>
  html`<${Loaded} from=${useApi()}>${(api) => html`<${View} api=${api} ...${props} />`}<//>`;

/** `known` has the API's values to begin with. Later ones are not taken, so refreshing never undoes typing. */
export function useForm(fields, known = {}) {
  const [initial] = useState(() => Object.fromEntries(fields.map((field) => [field.name, shown(field, known)])));
  const [values, setValues] = useState(initial);
  const [problem, setProblem] = useState(null);
  const [isBusy, setBusy] = useState(false);
  const isSet = (field, among = values) => differ(among[field.name], shown(field, {}));
  const toSend = (chosen) => Object.fromEntries(chosen.map((field) => sent(field, values[field.name])));
  return {
    fields,
    values,
    initial,
    problem,
    isBusy,
    isSet,
    set(name, value) {
      setValues((old) => ({ ...old, [name]: value }));
      setProblem((old) => (old?.field && old.field !== name && !old.named.includes(name) ? old : null));
    },
    /** All that is not the default. */
    body: () => toSend(fields.filter((field) => field.isRequired || isSet(field))),
    /** All that the user has changed. */
    changes: () => toSend(fields.filter(({ name }) => differ(values[name], initial[name]))),
    async attempt(work) {
      if (isBusy) return;
      setBusy(true);
      setProblem(null);
      try {
        await work();
        refreshAll();
      } catch (error) {
        setProblem(problemFrom(error.message, fields));
      }
      setBusy(false);
    },
  };
}

function problemFrom(message, fields) {
  const subjects = [
    [/a crawl's id|^Crawl \S+ already exists/, "id"],
    [/a schedule's name|^Schedule \S+ already exists/, "name"],
    [/needs a secret/, "webhook_secret"],
    [/needs the form's values/, "login_field"],
  ];
  const named = [
    ...subjects.filter(([words]) => words.test(message)).map(([, name]) => name),
    /^[a-z_]+(?=: | takes )/.exec(message)?.[0],
    ...flagsIn(message),
    /\bseeds?\b/i.test(message) && "seeds",
  ].filter((name) => fields.some((field) => field.name === name));
  return { text: inPageWords(message), field: named[0], named };
}

/** `first` names the fields to show at once. `children` come before them, and `buttons` beside the one that submits. */
export function Form({ form, first, submit, onSubmit, buttons, children }) {
  const element = useRef();
  const { fields, problem } = form;
  useLayoutEffect(() => {
    const control = problem?.field && element.current.querySelector(`[name="${problem.field}"]`);
    if (control?.closest("details")) control.closest("details").open = true;
    if (control) control.focus();
  }, [problem]);
  const controls = (some) =>
    html`<div class="fields">
      ${some.map((field) => html`<${Control} key=${field.name} field=${field} form=${form} />`)}
    </div>`;
  const rest = fields.filter(({ name }) => !first.includes(name));
  const group = (title) => {
    const place = ({ name }) => Object.keys(GROUPS[title]).indexOf(name) >>> 0;
    const own = rest.filter((field) => groupOf(field) === title).sort((one, other) => place(one) - place(other));
    const set = own.filter((field) => form.isSet(field));
    return (
      own.length > 0 &&
      html`<details key=${title} class="group">
        <summary>
          ${title}${set.length > 0 && html`<span class="set">${set.map(({ label }) => label).join(", ")}</span>`}
        </summary>
        ${controls(own)}
      </details>`
    );
  };
  function submitted(event) {
    event.preventDefault();
    form.attempt(onSubmit);
  }
  return html`<form ref=${element} class="card form" onSubmit=${submitted} autocomplete="off">
    ${children}
    ${first.length > 0 && controls(first.map((name) => fields.find((field) => field.name === name)).filter(Boolean))}
    <div class="groups">${Object.keys(GROUPS).map(group)}</div>
    <div class="submit">
      ${problem && !problem.field && html`<p class="error" role="alert">${problem.text}</p>`}
      <div class="buttons"><button class="primary" aria-disabled=${form.isBusy}>${submit}</button>${buttons}</div>
    </div>
  </form>`;
}
