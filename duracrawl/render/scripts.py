"""What the crawler runs inside a page."""

_ALL = """const all = (selector) => {
  if (!selector.startsWith("xpath:")) return [...document.querySelectorAll(selector)];
  const found = document.evaluate(selector.slice(6), document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({length: found.snapshotLength}, (_, at) => found.snapshotItem(at));
};"""

# Whether it is ready, whether it has text, and how many elements and characters.
STATE = f"""selector => {{ {_ALL}
  return [
    document.readyState !== "loading" && (!selector || all(selector).length > 0),
    !!document.body?.innerText.trim(),
    [document.getElementsByTagName("*").length, document.body?.textContent.length ?? 0],
  ];
}}"""

# A screen at a time, so that all that loads on coming into view does. Returns whether it has reached the end.
SCROLL = """async () => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const scrolls = (box) => box.scrollHeight > box.clientHeight + 1 && box.clientHeight > 50
    && /auto|scroll/.test(getComputedStyle(box).overflowY);
  const page = document.scrollingElement ?? document.documentElement;
  const boxes = [...document.querySelectorAll("body, body *")].filter(scrolls);
  let steps = 100;
  for (const box of [page, ...boxes.sort((a, b) => b.clientHeight - a.clientHeight).slice(0, 5)]) {
    const end = box.scrollHeight, screen = box === page ? innerHeight : box.clientHeight;
    for (let at = box.scrollTop; at + screen < end - 1 && steps > 0; steps--) {
      box.scrollTo({top: at += screen * 0.9, behavior: "instant"});
      await frame();
    }
  }
  // The end of a short list never leaves the screen, so it could not come into view again.
  const pushed = new CSSStyleSheet();
  pushed.replaceSync("html { padding-top: 200vh !important } * { overflow-anchor: none !important }");
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, pushed];
  await frame(); await frame();
  document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== pushed);
  await frame();
  dispatchEvent(new Event("scroll"));
  return steps > 0;
}"""

# Presses the first match that can be pressed, and returns whether there was one. One that brought nothing is left out.
CLICK = f"""([selectors, wasInVain]) => {{ {_ALL}
  const presses = window[Symbol.for("duracrawl")] ??= {{spent: new WeakSet()}};
  if (wasInVain && presses.last) presses.spent.add(presses.last);
  presses.last = selectors.flatMap(all).find((each) => each.checkVisibility?.({{visibilityProperty: true}})
    && !each.disabled && each.ariaDisabled !== "true" && !presses.spent.has(each));
  presses.last?.scrollIntoView({{block: "center", behavior: "instant"}});
  presses.last?.dispatchEvent(new MouseEvent("click", {{bubbles: true, cancelable: true, composed: true}}));
  return !!presses.last;
}}"""

# A measure of what there is to see, which a clock does not change.
AMOUNT = """() => document.getElementsByTagName("*").length + (document.body?.innerText.match(/\\S+/g)?.length ?? 0)"""

# Returns its height, with the pictures asked for that would wait to be scrolled to.
PREPARE_PICTURE = """() => {
  for (const picture of document.querySelectorAll("img[loading=lazy]")) picture.loading = "eager";
  return document.documentElement.scrollHeight;
}"""

# With open shadow trees in place of their hosts' children, as a reader sees them.
DOCUMENT = """limit => {
  const inert = document.implementation.createHTMLDocument();
  const flatten = (node) => {
    const copy = inert.importNode(node, false), slotted = node.assignedNodes?.() ?? [];
    // The copy is UTF-8, but the page's queries are sent in its own encoding.
    for (const name of document.characterSet === "UTF-8" ? [] : ["href", "src", "action"])
      if (typeof node[name] === "string" && /\\?[^?#]*[^\\0-~]/.test(node.getAttribute(name)))
        copy.setAttribute(name, node[name]);
    const children = slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
    for (const child of children) copy.appendChild(flatten(child));
    return copy;
  };
  const root = flatten(document.documentElement), base = inert.createElement("base");
  base.href = document.baseURI;  // A script may have changed the URL that its links are relative to.
  root.prepend(base);
  return ("<!doctype html>" + root.outerHTML).slice(0, limit).toWellFormed();
}"""
