// The OpenAPI description, made readable.

import { element, fill } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const resolve = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);

function typeOf(reference) {
  const schema = resolve(reference);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.type === "array") return `[${typeOf(schema.items ?? {})}]`;
  return reference.$ref ? schema.title : (schema.format ?? schema.type ?? "any");
}

function table(caption, fields) {
  const row = ({ name, schema, required, description = schema.description }) =>
    element("tr", element("td", element("code", name), required && " *"), element("td.muted", typeOf(schema)), element("td", description));
  return fields.length > 0 && element("table", element("caption", caption), fields.map(row));
}

function fieldsOf(content) {
  const outer = content?.["application/json"]?.schema ?? {};
  const { properties = {}, required = [] } = resolve(outer.items ?? outer.anyOf?.[0] ?? outer);
  return Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) })).sort((a, b) => b.required - a.required);
}

function route({ path, method, summary, description, parameters = [], requestBody, responses }) {
  const [status, answer] = Object.entries(responses)[0];
  return element(
    "details",
    element("summary.entry", element("span.badge.running", method.toUpperCase()), element("code.what", path), element("span.muted", summary)),
    element(
      "div.route",
      description && element("p", description),
      ["query", "header"].map((place) => table(`In the ${place}`, parameters.filter((parameter) => parameter.in === place))),
      table("In the body", fieldsOf(requestBody?.content)),
      table(`Answer ${status}`, fieldsOf(answer.content).map((field) => ({ ...field, required: false }))) || element("p.muted", `Answer ${status}`),
    ),
  );
}

const routes = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, details]) => ({ path, method, ...details })));
const group = (tag) => element("section.card.flush", element("div.heading", element("h2", tag)), routes.filter(({ tags }) => tags[0] === tag).map(route));
fill(document.getElementById("reference"), element("h1", "HTTP API"), element("p.muted", api.info.description), [...new Set(routes.map(({ tags }) => tags[0]))].map(group));
