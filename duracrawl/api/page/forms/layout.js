// What the forms call the API's fields, and where they put them. The fields themselves, with their kinds, defaults and
// help, come from /openapi.json. One that is not named here is shown under "More", by its own name.

export const GROUPS = {
  "Limits and pace": {
    max_pages: "Most pages",
    max_depth: "Most links deep",
    max_time: "Time limit",
    delay: "Delay",
    concurrency: "Connections",
    max_sites: "Sites at once",
    max_urls: "Most URLs per site",
    max_size: "Largest file",
    start_at: "Start at",
  },
  "Which URLs": {
    seeds: "Seeds",
    scope: "Scope",
    include: "Include",
    exclude: "Exclude",
    follow: "Follow links in",
    priority: "Priorities",
    no_sitemaps: "No sitemaps",
    ignore_robots: "Ignore robots.txt",
    no_guard: "Guards to switch off",
  },
  "Fields and items": { item: "Item selector", field: "Fields", hook: "Hooks" },
  Text: {
    extract: "Text format",
    content: "Content selectors",
    remove: "Remove",
    no_links: "No links",
    no_images: "No images",
  },
  Changes: { since: "Build on", watch: "Watched fields", ignore_changes: "Ignore changes" },
  "Audits and copies": { check_links: "Check links", resources: "Store resources", no_keep_raw: "Discard responses" },
  "Login and credentials": {
    login: "Login page",
    logged_in: "Logged-in selector",
    login_field: "Login fields",
    auth: "User and password",
    header: "Headers",
    cookie: "Cookies",
  },
  Browser: {
    render: "Render",
    wait: "Extra wait",
    wait_for: "Wait for",
    click: "Click",
    max_loads: "Most loads",
    scroll: "Scroll",
    screenshot: "Screenshots",
  },
  "Alerts and webhook": {
    notify: "Alert addresses",
    notify_on: "Alert when",
    webhook: "Webhook",
    webhook_secret: "Webhook secret",
    webhook_on: "Post when",
  },
  "Network and retries": {
    timeout: "Timeout",
    retry_delays: "Retry delays",
    max_attempts: "Most attempts",
    retry_status: "Statuses to retry",
    user_agent: "User agent",
    proxy: "Proxy",
    insecure: "Skip certificate checks",
  },
  "Only some of it": {
    match: "URLs that match",
    status: "HTTP statuses",
    site: "Site",
    columns: "Columns",
    chunk_size: "Chunk size",
    all: "All URLs",
    changed: "Changed pages only",
    no_duplicates: "No duplicates",
  },
  More: { id: "Name", label: "Labels", replace: "Replace", forget: "Forget" },
};

export const LABELS = Object.assign(
  { name: "Name", every: "Every", cron: "Cron", time_zone: "Time zone", keep: "Runs to keep", url: "Page to try" },
  {
    format: "Format",
    items: "Items",
    links: "Links",
    max_clicks: "Most clicks",
    slow: "Slow after",
    keep_raw: "Discard responses",
    sitemaps: "No sitemaps",
    images: "No images",
  },
  ...Object.values(GROUPS),
);

export const CHOICES = {
  scope: { prefix: "The seed's folder", host: "The whole host", domain: "The whole domain", page: "Only the seeds" },
  extract: { markdown: "Markdown", text: "Plain text", none: "No text" },
  render: { never: "Never", auto: "Pages that are empty without scripts", always: "Every page" },
};

// Where the API's help speaks of how to write a value, which a form's control makes needless.
export const HELP = {
  scope: "How far from a seed links are followed.",
  extract: "The form of each page's main text.",
  render: "When to run a page's scripts in Chromium.",
  since: "Take over its pages where they are unchanged, and list the changes.",
  start_at: "In your own time zone. Default: now.",
  no_guard: "Each guard keeps a crawl out of a trap, or from storing what only looks like a page.",
  hook: "The names of hooks that the operator has installed.",
  field: "Such as price=.price, link=a@href, or tags[]=.tag for a list.",
  label: "Such as customer=acme.",
  proxy: "Only on a server that allows private addresses.",
};

export const EXAMPLES = {
  seeds: "example.com/docs",
  label: "customer=acme",
  max_pages: "No limit",
  max_depth: "No limit",
  max_time: "No limit",
  every: "1d",
  item: ".product",
  field: "name=h2\nprice=.price",
  include: "/docs/",
  exclude: "/archive/",
  content: "main",
};

export const SECRETS = ["auth", "webhook_secret"];
export const NOT_SHOWN = ["fail_fast"]; // It is for someone who waits at a terminal.
