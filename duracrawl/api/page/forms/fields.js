// The fields of a form, from the API's description, and their values: as the form holds them and as the API takes them.

import { useData } from "../lib/data.js";
import { openApi } from "../lib/server.js";
import { exactDuration, inPageWords } from "../lib/words.js";
import { CHOICES, HELP, LABELS, NOT_SHOWN, SECRETS } from "./layout.js";

const GROUPED_DIGITS = /^\d{1,3}([,'_\s]\d{3})+$/;
const BEFORE_A_URL = /,(?=https?:\/\/)/i;
const BEFORE_A_HOST = /,(?=https?:\/\/|(?:localhost|[\p{L}\d-]+(?:\.[\p{L}\d-]+)+)(?::\d+)?(?:[/,]|$))/iu;

export const useApi = () => useData(openApi, []);

export function fieldsOfBody(api, name) {
  const { properties, required = [] } = api.components.schemas[name];
  // Of a pair such as links and no_links, a form shows the second and sends the first.
  const names = Object.keys(properties).filter((each) => !properties[`no_${each}`] && !NOT_SHOWN.includes(each));
  return names.map((each) => ({
    ...field(each, properties[each]),
    isRequired: required.includes(each),
    opposite: properties[each.slice(3)] && /^no_(.*)/.exec(each)?.[1],
  }));
}

export function fieldsOfQuery(api, path) {
  const parameters = api.paths[path].get.parameters.filter((parameter) => parameter.in === "query");
  return parameters.map(({ name, schema }) =>
    schema.default === true ? { ...field(`no_${name}`, { type: "boolean" }), opposite: name } : field(name, schema),
  );
}

function field(name, schema) {
  const variants = [schema, ...(schema.anyOf ?? [])];
  const is = (type) => variants.some((variant) => variant.type === type);
  const choices = schema["x-choices"] ?? variants.find((variant) => variant.enum)?.enum;
  const form = schema["x-form"];
  const kinds = {
    switch: is("boolean"),
    checks: choices && is("array"),
    select: choices,
    seeds: name === "seeds",
    time: name === "start_at",
    lines: is("array") && form !== "LIST",
    secret: SECRETS.includes(name),
    text: true,
  };
  const kind = Object.keys(kinds).find((each) => kinds[each]);
  const help = HELP[name] ?? inPageWords(schema.description).replace(/ Default: [A-Z_]{8}.*/, "");
  const hint = { RE: "Regular expressions, one a line.", CSS: "Selectors, one a line." }[form] ?? "One a line.";
  return {
    name,
    kind,
    form,
    label: LABELS[name] ?? name.replaceAll("_", " "),
    help: kind === "lines" ? `${help} ${hint}` : help,
    options: choices?.map((choice) => [choice, CHOICES[name]?.[choice] ?? choice]),
    usual: schema["x-default"] ?? schema.default,
    isWhole: is("integer"), // In any other number, a comma may be a decimal one.
  };
}

/** Spaces, lines and commas all part seeds. A comma in a whole URL's path is that URL's own. */
export const seedsIn = (text) =>
  text
    .split(/\s+/)
    .flatMap((word) => word.split(BEFORE_A_URL))
    .flatMap((word) => (/^https?:\/\/[^,]*\//i.test(word) ? word : word.split(BEFORE_A_HOST)))
    .map((seed) => seed.replace(/^[,;]+|[,;]+$/g, ""))
    .filter(Boolean);

/** What the form holds for `known`, the API's values by name. A text that is the default is left empty. */
export function shown({ name, kind, form, usual, opposite }, known) {
  const value = opposite ? known[opposite] === false : known[name];
  if (kind === "switch") return Boolean(value);
  if (kind === "checks") return value ?? usual ?? [];
  if (kind === "select") return value ?? usual ?? "";
  if (value == null || JSON.stringify(value) === JSON.stringify(usual)) return "";
  if (["T", "SECONDS"].includes(form) || ["every", "retry_delays"].includes(name))
    return [value].flat().map(exactDuration).join(", ");
  if (form === "SIZE" && value % 2 ** 20 === 0) return `${value / 2 ** 20}MB`;
  if (typeof value !== "object") return String(value);
  return (Array.isArray(value) ? value : Object.entries(value).map((pair) => pair.join("="))).join(
    kind === "text" ? ", " : "\n",
  );
}

/** The name and the value to send. */
export function sent({ name, kind, opposite, isWhole }, value) {
  if (opposite) return [opposite, !value];
  if (kind === "switch" || kind === "checks") return [name, value];
  if (kind === "seeds") return [name, seedsIn(value)];
  if (kind === "lines") return [name, value.split("\n").filter((line) => line.trim())];
  if (kind === "time") return [name, value ? new Date(value).toISOString() : null];
  const text = kind === "secret" ? value : value.trim();
  return [name, (isWhole && GROUPED_DIGITS.test(text) ? text.replace(/\D/g, "") : text) || null];
}
