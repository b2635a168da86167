// The questions that have to be answered first: whether to go on, and the token.

import { signIn } from "../lib/server.js";
import { html, shared, useLayoutEffect, useRef } from "../lib/ui.js";

const question = shared(null);

/** Whether the user pressed `yes`. */
export const confirmed = (title, text, yes) => new Promise((answer) => question.set({ title, text, yes, answer }));

export function Dialogs() {
  const [asked, wanted] = [question.use(), signIn.use()];
  return html`${asked && html`<${Confirmation} ...${asked} />`}${wanted && html`<${Token} ...${wanted} />`}`;
}

function Modal({ title, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => void (dialog.current.open || dialog.current.showModal()));
  return html`<dialog ref=${dialog} aria-label=${title} onClose=${({ target }) => onClose(target)}>
    <form method="dialog">
      <h2>${title}</h2>
      ${children}
    </form>
  </dialog>`;
}

function Confirmation({ title, text, yes, answer }) {
  function onClose(dialog) {
    question.set(null);
    answer(dialog.returnValue === "yes");
  }
  return html`<${Modal} title=${title} onClose=${onClose}>
    <p>${text}</p>
    <div class="buttons">
      <button value="no">Go back</button><button class="primary danger" value="yes">${yes}</button>
    </div>
  <//>`;
}

function Token({ wasRefused, take }) {
  return html`<${Modal}
    title="This server needs its token"
    onClose=${(dialog) => take(dialog.querySelector("input").value)}
  >
    <p class=${wasRefused ? "error" : "muted"}>
      ${wasRefused ? "That token was refused." : "It is kept in this tab only."}
    </p>
    <input type="password" aria-label="Token" autocomplete="current-password" required />
    <div class="buttons"><button class="primary">Continue</button></div>
  <//>`;
}
