// The OpenAPI description, made readable.

import { openApi } from "./lib/server.js";
import { html, render } from "./lib/ui.js";
import { Table } from "./parts/bits.js";
import { Header } from "./parts/header.js";

const api = await openApi();
const resolve = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);
const objectIn = (schema = {}) => resolve(schema.items ?? schema.anyOf?.[0] ?? schema);
const withCode = (text = "") => text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

function typeOf(reference) {
  const schema = resolve(reference);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.type === "array") return `[${typeOf(schema.items ?? {})}]`;
  return reference.$ref ? schema.title : (schema.format ?? schema.type ?? "any");
}

function fieldsOf(object, { marksRequired = false } = {}) {
  const fields = Object.entries(object.properties ?? {}).map(([name, schema]) => ({
    name,
    schema,
    required: marksRequired && Boolean(object.required?.includes(name)),
  }));
  return fields.sort((one, other) => other.required - one.required);
}

/** Followed by the objects that its fields hold. */
function Fields({ title, of }) {
  const row = ({ name, schema, required, description = schema.description }) =>
    html`<tr>
      <td><code>${name}</code>${required && html` <span class="muted">required</span>`}</td>
      <td class="muted">${typeOf(schema)}</td>
      <td>${withCode(description)}</td>
    </tr>`;
  const inner = new Set(of.map(({ schema }) => objectIn(schema)).filter((object) => object.properties));
  return (
    of.length > 0 &&
    html`<h3>${title}</h3>
      <div class="framed"><${Table} label=${title} columns=${["Name", "Type", "Meaning"]}>${of.map(row)}<//></div>
      ${[...inner].map((object) => html`<${Fields} title=${object.title} of=${fieldsOf(object)} />`)}`
  );
}

function Route({ path, method, summary, description, parameters = [], requestBody, responses }) {
  const [status, answer] = Object.entries(responses)[0];
  const [body, answered] = [requestBody, answer].map((part) => objectIn(part?.content?.["application/json"]?.schema));
  return html`<details class="entry">
    <summary>
      <span class="badge method ${method}">${method}</span><code class="what">${path}</code
      ><span class="muted">${summary[0] + summary.slice(1).toLowerCase()}</span>
    </summary>
    <div class="padded">
      ${[description, body.description].map((text) => text && html`<p>${withCode(text)}</p>`)}
      ${["path", "query", "header"].map((place) => html`<${Fields} title="In the ${place}" of=${parameters.filter((parameter) => parameter.in === place)} />`)}
      <${Fields} title="In the body" of=${fieldsOf(body, { marksRequired: true })} />
      ${answered.properties ? html`<${Fields} title="Answer ${status}" of=${fieldsOf(answered)} />` : html`<h3>Answer ${status}</h3>`}
    </div>
  </details>`;
}

const routes = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, details]) => ({ path, method, ...details })),
);
const group = (tag) =>
  html`<section class="card">
    <h2 class="toolbar">${tag}</h2>
    ${routes.filter(({ tags }) => tags[0] === tag).map((route) => html`<${Route} ...${route} />`)}
  </section>`;
render(
  html`<${Header} section="api" base="./" />
    <main tabindex="-1">
      <div class="heading">
        <div>
          <h1>HTTP API</h1>
          <p class="muted">${api.info.description}</p>
        </div>
        <a class="button" href="openapi.json">OpenAPI</a>
      </div>
      ${[...new Set(routes.map(({ tags }) => tags[0]))].map(group)}
    </main>`,
  document.getElementById("app"),
);
