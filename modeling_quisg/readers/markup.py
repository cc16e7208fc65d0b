"""HTML and Markdown to plain text: a line for each block, with list marks, and " | " between cells."""

import re

from bs4 import BeautifulSoup, NavigableString, Tag
from markdown_it import MarkdownIt

_BLOCKS = set(
    "address article blockquote br caption dd details div dl dt fieldset figcaption figure form h1 h2 h3 h4 h5 h6 "
    "header hr li main ol p pre section summary table tr ul".split()
)
_NOT_CONTENT = set("aside footer head iframe nav noscript script select style svg template title".split())
_FURNITURE = re.compile(
    r"(?:(?:site|page|main|top|global|left|right)[-_]?)?(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?|"
    r"contentinfo|complementary|cookies?)(?:[-_]{0,2}(?:banner|bar|consent|container|links|notice|wrapper))?",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:.*\n){0,100}?(?:---|\.\.\.)\n")
_MARKDOWN = re.compile(
    r"^#{1,6} \S|^[=-]{3,} *$|\]\(\S|^\[[^\]\n]{1,80}\]: |(\*\*|__)\w.{0,200}?\1|^[| :]*-{3}[| :-]{0,400}\|", re.M
)


def markdown_text(text: str) -> str:
    """Text with no sign of Markdown is returned as it is."""
    if not _MARKDOWN.search(text):
        return text
    renderer = MarkdownIt("commonmark", {"breaks": False}).enable(["table", "strikethrough"])
    return html_text(renderer.render(_FRONT_MATTER.sub("", text)))


def html_text(html: str) -> str:
    page = BeautifulSoup(html, "lxml")
    articles = page.find_all("article")
    main = page.find("main") or page.find(None, {"role": "main"}) or (articles[0] if len(articles) == 1 else None)
    parts: list[str] = []
    # Not recursive, so that no nesting is too deep. A string on the stack is output that waits for its tag to close.
    stack: list[tuple[object, bool, bool]] = [(child, False, False) for child in reversed((main or page).contents)]
    while stack:
        node, in_cell, in_pre = stack.pop()
        if type(node) is str:
            parts.append(node)
        elif type(node) is NavigableString:  # not a comment or a doctype
            parts.append(node if in_pre else re.sub(r"\s+", " ", node))
        elif isinstance(node, Tag) and not _is_furniture(node, inside_main=main is not None):
            is_cell = node.name in ("td", "th") and not node.find(["table", "h1", "h2", "h3"], recursive=False)
            edge = "" if node.name not in _BLOCKS else " " if in_cell else "\n"
            parts.append(edge + ("\0" if node.name == "li" else ""))
            stack.append((" | " if is_cell and node.find_next_sibling(["td", "th"]) else edge, False, False))
            stack += [(child, in_cell or is_cell, in_pre or node.name == "pre") for child in reversed(node.contents)]
    text = re.sub(r"\0[\s\0]*", "- ", "".join(parts))
    return "\n".join(line for raw in text.split("\n") if (line := " ".join(raw.split())))


def _is_furniture(tag: Tag, inside_main: bool) -> bool:
    if tag.name in ("html", "body"):
        return False
    # A section of the page may well have the id "cookies" or "menu". Outside a main part, we cannot tell.
    labels = [tag.get("role"), *tag.get_attribute_list("class"), None if inside_main else tag.get("id")]
    return tag.name in _NOT_CONTENT or any(_FURNITURE.fullmatch(str(label)) for label in labels if label)
