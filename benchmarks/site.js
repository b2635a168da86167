// A site that nginx makes up as it is asked: /PAGES/GROWTH/DELAY_MS/NUMBER, with page 0 at /PAGES/GROWTH/DELAY_MS/.
// A page has about 10 KB and 20 links: 5 to the first pages, 5 to any earlier ones, and 10 onward from NUMBER * GROWTH.
// At a growth of 0, it links only to the next page.

const PARAGRAPHS = [/* PARAGRAPHS */];

function page(request) {
    const parts = request.uri.split("/").slice(1).map(Number);
    const pages = parts[0], growth = parts[1], delay = parts[2], number = parts[3];
    if (parts.length != 4 || !(number < pages)) return request.return(404);

    let state = number + 1;
    const below = (limit) => (state = ((state + 7919) * 48271) % 2147483647) % limit;
    const link = (target) => `<li><a href="./${target % pages || ""}">Page ${target % pages}</a></li>`;
    let menu = "", text = "", more = growth ? "" : link(number + 1);
    for (let step = 0; step < 20; step++) text += `<p>${PARAGRAPHS[below(PARAGRAPHS.length)]}</p>\n`;
    for (let step = 0; growth && step < 5; step++) menu += link(step), more += link(below(number + 1));
    for (let step = 1; growth && step <= 10; step++) more += link(Math.floor(number * growth) + step);

    request.headersOut["Content-Type"] = "text/html; charset=utf-8";
    const answer = () => request.return(200, `<!doctype html><html lang="en"><title>Page ${number}</title>
<nav><ul>${menu}</ul></nav><main><h1>Page ${number}</h1>\n${text}</main><aside><ul>${more}</ul></aside>`);
    delay ? setTimeout(answer, delay) : answer();
}

export default { page };
