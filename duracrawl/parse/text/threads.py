"""Forums and question sites, where what would be comments elsewhere is the content."""

import re

from duracrawl.parse.text.furniture import names
from duracrawl.parse.text.tree import HEADINGS, Node, Tree, common_ancestor, element, outermost, words_of

_THREAD_TYPES = {"DiscussionForumPosting", "QAPage"}
_THREAD_ADDRESS = re.compile(
    r"forum|/threads?\b|showthread|topic|discuss|communit|/(?:t|d|questions|s|post|comments"
    r"|boards?)/|//(?:bbs|boards)\."
)
_POST = re.compile(
    r" (?:(?:forum|topic|crawler|thread|ips|c|js|item|discussion)-)?(?:post|message|comment|reply"
    r"|answer|question|postbit|entry)"
    r"(?:-?(?:container|wrap|wrapper|item|row|box|legacy))? | blockpost "
)
_POST_ID = re.compile(r"^ (?:post|p|msg|message|comment|reply|answer|js-post|el-comment)-(?:message-)?\d+ $")
_AUTHOR = names("author|authors?name|username|user-name|user|poster|creator|byline|postprofile|member")
_PROFILE = names(
    "postprofile|message-user|user-?info|user-details|author-(?:pane|information|info)|poster|postleft|user-card"
    "|comment-author|entry-author|member-info|post-author|post-user|user-block|profile"
)
_AROUND_A_POST = names(
    "signature|sig|reactions?|reactions-bar|likes?|votes?|voting|votecell|actions?|action-bar"
    "|buttons|controls|menu|tools"
    "|badges?|rank|user-title|stats|statistics|user-extras|reputation|flair|avatar|last-edit|taglist|opposite"
    "|quick-reply|similar|notices?|postfoot|expand-link"
)
_REMARKS = names("comments")


def find_posts(tree: Tree, url: str, types: set[str], core: Node | None) -> dict[Node, str] | None:
    """Each with its author. None unless the page is a thread, and empty if its posts are not marked."""
    posts = _posts_if_a_thread(tree, url, types, core)
    return None if posts is None else {post: _author_of(post) for post in posts}


def _posts_if_a_thread(tree: Tree, url: str, types: set[str], core: Node | None) -> list[Node] | None:
    named = [node for node in tree.classed(_POST) + tree.with_id(_POST_ID) if node.is_block and node.size]
    posts = outermost(tree.body, [node for node in named if node.size < 0.9 * tree.body.size and not node.find("h1")])
    if types & _THREAD_TYPES:
        return posts
    if "Product" in types or tree.has_name("entry-content"):
        return None
    signed = [post for post in posts if any(_AUTHOR.search(words_of(node["class"])) for node in post.walk())]
    is_among_them = core is not None and any(core.is_in(post) or post.parent is core for post in posts)
    # Comments under a short text are no thread, and nor are the teasers of a blog, whose headings are links.
    own = [post for post in signed if "comment" not in post["class"].lower() and not _has_a_linked_heading(post)]
    if is_among_them and len(own) > 1:
        return posts
    if any("Article" in name or name == "BlogPosting" for name in types) and not re.search(r"\bforums?\b", url):
        return None
    looks_like_one = is_among_them or len(signed) > 1 or (len(posts) > 2 and "forum" in url)
    return posts if looks_like_one and _THREAD_ADDRESS.search(url) else None


def _has_a_linked_heading(post: Node) -> bool:
    return any(
        node.tag in HEADINGS and any("#" not in link["href"] for link in node.walk() if link.linked)
        for node in post.walk()
    )


def tidy_posts(tree: Tree, posts: dict[Node, str], core: Node | None) -> Node | None:
    """Leaves each post its author, its date and its text. Returns the element around them all, if that is known."""
    parts = [part for part in (*posts, core) if part and part.is_in(tree.body)]
    spared = {node for part in parts for node in (part, *part.ancestors())}
    are_answers = any("answer" in post["class"] for post in posts)
    for node in tree.classed(_AROUND_A_POST) + (tree.classed(_REMARKS) if are_answers else []):
        if node not in spared and node.tag not in ("pre", "code", "h1") and not node.find("pre"):
            node.remove()
    for profile in outermost(tree.body, [node for node in tree.classed(_PROFILE) if node not in spared]):
        if profile.size < 600 and (name := _name_in(profile)):
            profile.become("p", [element("b", name)])
    for post, author in posts.items():
        if post.size and author not in post.text:  # It went with a menu or a box beside the post.
            post.add(element("p", element("b", author)), first=True)
    thread = common_ancestor(parts) if len(posts) > 1 and parts else None
    return thread if thread and thread.unlinked > 0.4 * tree.body.unlinked else None


def _author_of(post: Node) -> str:
    places = (node for node in post.walk() if node["itemprop"] == "author" or _AUTHOR.search(words_of(node["class"])))
    return next(filter(None, (_name_in(node) for node in places if node is not post)), "")


def _name_in(profile: Node) -> str:
    inside = [node for node in profile.walk() if 1 < node.size < 60]
    named = (node for node in inside if "name" in node["class"].lower() or node["itemprop"] == "name")
    name = next(named, None) or next((node for node in inside if node.tag in ("a", "strong", "b", "h3", "h4")), None)
    return name.text if name else ""
