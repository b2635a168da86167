// What came of an action. It goes by itself, or with the view. What stays true is drawn from the data instead.

import { shared } from "./ui.js";

const SECONDS = { done: 6, trouble: 20 };

export const notice = shared(null);

export function tell(text, kind = "done") {
  const mine = { text, kind };
  notice.set(mine);
  setTimeout(() => notice.get() === mine && notice.set(null), SECONDS[kind] * 1000);
}
