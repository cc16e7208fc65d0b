"""HTML and Markdown to plain text: a line for each block, with list marks, and " | " between cells."""

import re
from html import escape
from typing import Any

from bs4 import BeautifulSoup, NavigableString, Tag
from markdown_it import MarkdownIt

RAISED = "\ufdd0"  # Unicode keeps this one for a program's own use
_MAX_NESTING = 100  # a quote is one level, and a list two
_BLOCKS = set(
    "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure form h1 h2 h3 h4 h5 "
    "h6 header hr li main ol p pre section summary table tr ul".split()
)
_NOT_CONTENT = set("del footer head iframe nav noscript s script select strike style svg template title".split())
_SPANNED_COLUMNS, _SPANNING_LETTERS = 20, 200  # bounds on what `rowspan` repeats, so that the text grows linearly
_CONTAINERS = {"aside", "div", "form", "header", "ol", "section", "ul"}
_FURNITURE = set(
    "breadcrumb breadcrumbs complementary contentinfo cookie cookies footer menu nav navbar navigation sidebar".split()
)
_CALLOUTS = re.compile(r"alert|callout|caution|important|note|notice|tip|warning")
_ABOUT_THE_PAGE = {"content", "has", "no", "policy", "with"}  # "has-sidebar" wraps the content, and is no sidebar
_INLINE_MARKUP = re.compile(
    r"<!--|</?(?:a|b|br|code|del|details|div|em|h[1-6]|i|img|kbd|li|ol|p|s|span|strike|strong|su[bp]|summary|t[dhr]|"
    r"table|tbody|thead|u|ul)[\s/>]"
)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:#.*\n|[ \t]*\n){0,9}[\w-]+:.*\n(?:.*\n){0,100}?(?:---|\.\.\.)[ \t]*\n")
_MARKDOWN = re.compile(
    r"^#{1,6} \S|^[=-]{3,} *$|\]\(\S|^\[[^\]\n]{1,80}\]: |(\*\*|__)\w.{0,200}?\1|^[| :]*-{3}[| :-]{0,400}\||"
    r"~~[^~\s][^~\n]{0,200}~~",
    re.M,
)


def markdown_text(text: str) -> str:
    """Text with no sign of Markdown is returned as it is."""
    plain, text = text, text.replace("\u00a0", " ")  # after "#" or "-", a no-break space would hide the markup
    if not _MARKDOWN.search(text):
        return plain
    renderer = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable(["table", "strikethrough"])
    for rule in ("html_inline", "html_block"):
        renderer.add_render_rule(rule, _html_or_placeholder)
    tokens = renderer.parse(_FRONT_MATTER.sub("", text))
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):  # the parser drops whatever lies deeper
        raise ValueError("it is nested too deeply")
    for token in tokens:
        if token.children and re.search(r"\S(?:\t| \| )", token.content):
            _keep_rows(token.children)
    return html_text(renderer.renderer.render(tokens, renderer.options, {}))


def _keep_rows(paragraph: list[Any]) -> None:
    """A table typed with tabs or bars, but no rule under its header, is one paragraph to Markdown."""
    for token in paragraph:
        if token.type == "softbreak":
            token.type = "hardbreak"
        elif token.type == "text":
            token.content = token.content.replace("\t", " | ")


def _html_or_placeholder(renderer: object, tokens: Any, index: int, *unused: object) -> str:
    """In a help page, "<your order number>" is meant to be read."""
    content = tokens[index].content
    return content if _INLINE_MARKUP.match(content.lstrip()) else escape(content)


def html_text(html: str) -> str:
    page = BeautifulSoup(html, "lxml")
    for tag in page.find_all(_is_furniture):
        tag.extract()
    for items in page.find_all("ol"):
        first = str(items.get("start", ""))
        for number, item in enumerate(items.find_all("li", recursive=False), int(first) if first.isdecimal() else 1):
            item["number"] = f"{number}."
    for table in page.find_all("table"):
        _repeat_spanning_cells(page, table)
    parts: list[str] = []
    # Not recursive, so that no nesting is too deep. A string on the stack is output that waits for its tag to close.
    stack: list[tuple[object, bool, bool]] = [(child, False, False) for child in reversed(_main_content(page).contents)]
    while stack:
        node, in_cell, in_pre = stack.pop()
        if type(node) is str:
            parts.append(node)
        elif type(node) is NavigableString:  # not a comment or a doctype
            parts.append(node if in_pre else re.sub(r"\s+", " ", node))
        elif isinstance(node, Tag):
            is_cell = node.name in ("td", "th") and not node.find(["table", "h1", "h2", "h3"], recursive=False)
            edge = "" if node.name not in _BLOCKS else " " if in_cell else "\n"
            edge = "\n\1\n" if node.name == "table" and not in_cell else edge
            parts.append(edge + {"li": f"{node.get('number', '-')}\0", "sup": RAISED}.get(node.name, ""))
            stack.append((" | " if is_cell and node.find_next_sibling(["td", "th"]) else edge, False, False))
            stack += [(child, in_cell or is_cell, in_pre or node.name == "pre") for child in reversed(node.contents)]
    text = re.sub(r"\0\s*", " ", with_raised_digits("".join(parts)))
    text = "".join(f"{line}\n" for raw in text.split("\n") if (line := " ".join(raw.split())))
    # Where one table ends and the next begins, a blank line keeps the second from taking the first one's header.
    return re.sub(r"(?:\x01\n)+", lambda edges: "\n" * (len(edges[0]) > 2), text).strip("\n")


def with_raised_digits(text: str) -> str:
    """`RAISED` opens each superscript. Between digits it becomes "^", or a footnote's mark would make £10 into £101."""
    return re.sub(rf"(?<=\d){RAISED}+(?=\d)", "^", text).replace(RAISED, "")


def _main_content(page: BeautifulSoup) -> Tag:
    """A lone article is the content only if it has the page's main heading, or half of its text."""
    if main := page.find("main") or page.find(None, {"role": "main"}):
        return main
    articles = page.find_all("article")
    if len(articles) != 1:
        return page
    inside, in_all = (len("".join(tag.stripped_strings)) for tag in (articles[0], page))
    return articles[0] if 2 * inside >= in_all or 0 < len(articles[0]("h1")) == len(page("h1")) else page


def _repeat_spanning_cells(page: BeautifulSoup, table: Tag) -> None:
    """Give each row its own copy of a cell that reaches down into it, so that the other cells keep their columns."""
    above: dict[int, tuple[int, str]] = {}  # by column: the last row that it reaches, and its text
    for section in (table, *table.find_all(["thead", "tbody"], recursive=False)):
        above.clear()
        for number, row in enumerate(section.find_all("tr", recursive=False)):
            cells, column = row.find_all(["td", "th"], recursive=False)[::-1], 0
            while column < _SPANNED_COLUMNS and (cells or any(last >= number for last, _ in above.values())):
                last, text = above.get(column, (-1, ""))
                if last >= number:
                    (cells[-1].insert_before if cells else row.append)(page.new_tag("td", string=text))
                elif cells:
                    cell = cells.pop()
                    if (rows := _reach(cell, "rowspan")) > 1:
                        text = cell.get_text(" ")
                        above[column] = number + rows - 1, text if len(text) <= _SPANNING_LETTERS else ""
                    column += _reach(cell, "colspan") - 1
                column += 1


def _reach(cell: Tag, name: str) -> int:
    value = str(cell.get(name, "")).strip()
    return max(int(value), 1) if value.isdecimal() and len(value) < 6 else 1


def _is_furniture(tag: Tag) -> bool:
    """Navigation and the like, by its tag or by the words of its role, class or id."""
    if tag.name not in _CONTAINERS:
        return tag.name in _NOT_CONTENT
    labels = (
        str(label).lower() for label in (tag.get("role"), tag.get("id"), *tag.get_attribute_list("class")) if label
    )
    words = [set(re.split(r"[-_]+", label)) for label in labels]
    is_callout = any(_CALLOUTS.fullmatch(word) for own in words for word in own)
    if tag.name == "aside" and not (is_callout or tag.find_parent(["main", "article"])):
        return True
    if not any(own & _FURNITURE and not own & _ABOUT_THE_PAGE for own in words):
        return False
    # The page's own section on cookies, or a wrapper around the content, is not furniture.
    name, heading = set(re.split(r"[-_]+", str(tag.get("id", "")).lower())), tag.find(["h2", "h3"])
    is_section = heading and (name in ({"cookies"}, {"menu"}) or name & set(heading.get_text(" ").lower().split()))
    return not (is_section or tag.find(["main", "h1"]))
