// Loading what a view shows, and keeping it fresh.

import { useEffect, useRef, useState } from "./ui.js";

const RETRY_MS = 2000;
const REST = 3; // After a slow answer, wait this many times as long, so that a page never keeps the server busy.
const watchers = new Set();

/** After an action, so that its effect shows at once. */
export const refreshAll = () => watchers.forEach((refresh) => refresh());

/**
 * Calls `load(signal)` when `key` changes, each `every` ms, and soon after `version` changes.
 * The last data stay meanwhile, so nothing that has the focus or is selected is taken away.
 */
export function useData(load, key, { every, version } = {}) {
  const [state, setState] = useState({});
  const id = JSON.stringify(key);
  const latest = useRef({}).current;
  Object.assign(latest, { load, every, version: JSON.stringify(version) });

  useEffect(() => {
    const stop = new AbortController();
    let [timer, turns, loaded, isFailing] = [null, 0, null, false];
    async function run() {
      clearTimeout(timer);
      const [turn, began] = [++turns, performance.now()];
      loaded = latest.version;
      const { data, error } = await latest.load(stop.signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (stop.signal.aborted || turn !== turns) return;
      isFailing = Boolean(error) && !(error.status >= 400 && error.status < 500);
      setState((old) => ({ id, error, data: isFailing && old.id === id ? old.data : data }));
      timer = setTimeout(
        runIfDue,
        Math.max(latest.every ?? (isFailing ? RETRY_MS : 0), REST * (performance.now() - began)),
      );
    }
    function runIfDue() {
      if (!document.hidden && (latest.every || isFailing || loaded !== latest.version)) run();
      else timer = setTimeout(runIfDue, 250);
    }
    const refresh = () => latest.every && run();
    watchers.add(refresh);
    run();
    return () => {
      stop.abort();
      clearTimeout(timer);
      watchers.delete(refresh);
    };
  }, [id]);

  return { data: state.data, error: state.id === id ? state.error : null, isLoading: state.id !== id };
}
