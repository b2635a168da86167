import { html } from "../lib/ui.js";
import { Tab } from "./bits.js";

/** `base` leads to the overview from another document. */
export const Header = ({ section, base = "" }) =>
  html`<header class="top">
    <button class="skip" type="button" onClick=${() => document.querySelector("main").focus()}>
      Skip to the content
    </button>
    <a class="brand" href="${base}#/"><img src="page/icon.svg" alt="" width="26" height="26" />duracrawl</a>
    <nav aria-label="Sections">
      <${Tab} to="${base}#/" isCurrent=${section === "crawls"}>Crawls<//>
      <${Tab} to="${base}#/schedules" isCurrent=${section === "schedules"}>Schedules<//>
      <${Tab} to="${base}#/workers" isCurrent=${section === "workers"}>Workers<//>
      <${Tab} to="docs" isCurrent=${section === "api"}>API<//>
    </nav>
    <a class="button primary" href="${base}#/new">New crawl</a>
  </header>`;
