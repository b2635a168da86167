// Preact, written with htm's templates. A value in a template only ever becomes text or an attribute, never markup.

import htm from "../vendor/htm.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

export { useEffect, useId, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
export { render } from "../vendor/preact.js";

const unbroken = new WeakMap();

/** A line break counts as a space, as in HTML. htm would drop it, so that laying a template out changed its text. */
export function html(strings, ...values) {
  if (!unbroken.has(strings)) {
    const parts = strings.map((part) => part.replace(/\s*\n\s*/g, " "));
    unbroken.set(strings, parts);
  }
  return htm.call(h, unbroken.get(strings), ...values);
}

/** A value that lives outside any view. A view that calls `use` is drawn again when it is set. */
export function shared(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener(next));
    },
    use() {
      const [, listener] = useState(value);
      useLayoutEffect(() => {
        listeners.add(listener);
        listener(value);
        return () => listeners.delete(listener);
      }, []);
      return value;
    },
  };
}

export function useTitle(title) {
  useLayoutEffect(() => void (document.title = `${title} · duracrawl`), [title]);
}
