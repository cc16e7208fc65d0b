import json
import zipfile

import docx
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from modeling_quisg import read_dialogue, read_document
from modeling_quisg.readers import documents, files

A, B = "Is it 14:30 & ready?", "One catch: no."
TEXTS = {  # format: (content, the first turn's time)
    "plain": (f"Weekly sync\n=====\nDate: 2 May\nAttendees:\n- Zoé\n\nZoé Li: {A}\nBo: {B}\n", None),
    "own line": (f"Zoé Li:\n{A}\n\nBo:\n{B}\n", None),
    "meet": (f"# Sync - Transcript\n### 00:01:00\n**Zoé Li:** {A}\n**Bo:** One catch: no\\.\n### Meeting ended after 00:02:00", "00:01:00"),
    "zoom vtt": (f"WEBVTT\n\n1\n00:01.000 --> 00:02.000\nZoé Li: Is it 14:30\n\n2\n00:02.000 --> 00:03.000\nZoé Li: &amp; ready?\n\nNOTE x\n\n3\n00:03.000 --> 00:04.000\nBo: {B}\n", "00:01.000"),
    "teams vtt": (f"WEBVTT\n\nab/1-0\n0:0:1.20 --> 0:0:2.0\n<v Zoé Li>Is it 14:30\n&amp; ready?</v>\n\nab/2-0\n0:0:3.0 --> 0:0:4.0\n<v Bo>{B}\n", "0:0:1.20"),
    "srt": (f"1\n00:00:01,000 --> 00:00:02,000\n[Zoé Li]: <i>Is it 14:30</i>\n\n2\n00:00:02,000 --> 00:00:03,000\n& ready?\n\n3\n00:00:03,000 --> 00:00:04,000\nBo: {B}\n", "00:00:01,000"),
    "old teams": (f"0:0:1.20 --> 0:0:2.0\nZoé Li\n{A}\n0:0:3.0 --> 0:0:4.0\nBo\n{B}", "0:0:1.20"),
    "otter": (f"Zoé Li  0:04  \n{A}\n\nBo  1:02:03\n{B}\n\nTranscribed by https://otter.ai\n", "0:04"),
    "zoom captions": (f"[Zoé Li] 09:30:04\nIs it 14:30\n\n[Zoé Li] 09:30:05\n& ready?\n\n[Bo] 09:30:09\n{B}\n", "09:30:04"),
    "zoom chat": (f'2027-01-02 09:30:04  From  Zoé Li  To  Bo(Direct Message):\n\t{A}\n09:31:00 From Cy to Everyone:\n\tReacted to "Is it..." with x\n09:32:00 From Bo : Replying to "Is it...": {B}\n', "2027-01-02 09:30:04"),
    "zoom cloud chat": (f"00:00:04\tZoé Li:\t{A}\n00:00:09\tBo:\t{B}\n", "00:00:04"),
    "android": (f'2.1.27, 9.30 p. m. - Cy created "Plan: May"\n2.1.27, 9.31 p. m. - Zoé Li: {A}\n2.1.27, 9.32 p. m. - Cy: <Medien ausgeschlossen>\n2.1.27, 9.33 p. m. - Bo: {B} <This message was edited>\n', "2.1.27, 9.31 p. m."),
    "csv": (f'sep=;\nSync;;\nStart_Time;Speaker Name;Message\n0:04;Zoé Li;"{A}"\n;;\n0:09;Bo;{B}\n', "0:04"),
    "records": (json.dumps([{"From": "Zoé Li", "Body": A}, {"From": "Bo", "Body": B}], ensure_ascii=False), None),
    "openai": ("\n".join(json.dumps({"role": r, "name": n, "content": t}) for r, n, t in (("system", None, "x"), ("user", "Zoé Li", A), ("user", "Bo", B))), None),
    "whisperx": (json.dumps({"text": "x", "segments": [{"start": 0, "speaker": n, "text": f" {t}"} for n, t in (("Zoé Li", A), ("Bo", B))]}), 0),
    "deepgram": (json.dumps({"results": {"channels": [{"alternatives": [{"words": [{"speaker": n, "start": 1.5, "word": "x", "punctuated_word": w} for n, t in (("Zoé Li", A), ("Bo", B)) for w in t.split()]}]}]}}), 1.5),
    "discord": (json.dumps({"guild": {}, "messages": [{"type": k, "timestamp": "t", "content": t, "author": a} for k, t, a in (("Call", "x", {"name": "Cy"}), ("Default", A, {"name": "z", "nickname": "Zoé Li"}), ("Reply", B, {"name": "Bo"}))]}), "t"),
    "telegram": (json.dumps({"chats": {"list": [{"messages": [{"type": "message", "date": "d", "from": n, "text": [t[:4], {"type": "bold", "text": t[4:]}]} for n, t in (("Zoé Li", A), ("Bo", B))]}]}}), "d"),
}  # fmt: skip


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="export.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save


def said(path):
    return [(turn["speaker"], turn["text"]) for turn in read_dialogue(path)]


@pytest.mark.parametrize("name", TEXTS)
def test_each_format_reads_the_same_however_it_was_saved(saved, name):
    text, time = TEXTS[name]
    copies = [
        text.replace("\n", end).encode(code)
        for code, end in (("utf-8-sig", "\r\n"), ("utf-16", "\r"), ("cp1252", "\n"))
    ]
    for content in (*copies, text.replace("é", "e\u0301"), f"```\n{text}\n```\n"):
        assert said(saved(content)) == [("Zoé Li", A), ("Bo", B)]
        assert read_dialogue(saved(content))[0]["time"] == time


@pytest.mark.parametrize(
    "text",
    [
        "--- Log opened\n09:30 <@ana> hi\n09:31 -!- cy has quit\n09:31  * ana waves\n09:32 < bo> a: b",
        "[09:30:04] *** Joins: cy\n[09:30:04] <ana> hi\n\x1b[32m[09:30:05] <+bo> a: b\x1b[0m",
        "2027-01-02 09:30:04\t@ana\thi\n2027-01-02 09:30:05\t<--\tcy quit\n2027-01-02 09:30:06\tbo\ta: b",
        "[2/1/27, 9:30:04\u202fAM] ~\u202fana: hi\n\u200e[2/1/27, 9:31:00\u202fAM] cy: \u200eimage omitted\n[2/1/27, 9:32:00\u202fAM] \u202abo\u202c: a: b",
    ],
)  # fmt: skip
def test_notices_are_not_speech(saved, text):
    assert said(saved(text)) == [("ana", "hi"), ("bo", "a: b")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Atlas: Kickoff\n\nAnn  0:04\nhi\nBo started transcription\nall\n\n0:07\num\n\nBo  0:10\nyo", [("Ann", "hi\nall"), (None, "um"), ("Bo", "yo")]),
        ("Sync (12 March)\nDate: x\nOrganizer: Ann\n\nAnn: hi", [("Ann", "hi")]),
        ("Sync: rollout\n=====\nAnn: hi", [("Ann", "hi")]),
        ("Ann: hi\nBo: It has email, name, message\nAnn: ok, good, thanks", [("Ann", "hi"), ("Bo", "It has email, name, message"), ("Ann", "ok, good, thanks")]),
        ("Ann\nIn?\n\nBo\nYes\n\nAnn\nFriday?\n\nBo\nYes", [("Ann", "In?"), ("Bo", "Yes"), ("Ann", "Friday?"), ("Bo", "Yes")]),
        ("张三：你好\n李四：好的", [("张三", "你好"), ("李四", "好的")]),
        ("Ann: We need these\n    things: paper.", [("Ann", "We need these\nthings: paper.")]),
        ('- Ann(01:05): hi\n- Robert "Bob" Li: yo', [("Ann", "hi"), ('Robert "Bob" Li', "yo")]),
        ("**Ann** (00:01): hi\n**[00:02] Bo:** yo", [("Ann", "hi"), ("Bo", "yo")]),
        ("WEBVTT\n\n00:01.0 --> 00:02.0\nAnn: Hi.\n\n00:02.0 --> 00:03.0\n(555) 123-4567: Yo.\n\n00:03.0 --> 00:04.0\nConference room 4 east: Hey.", [("Ann", "Hi."), ("(555) 123-4567", "Yo."), ("Conference room 4 east", "Hey.")]),
        ("1\n00:01,0 --> 00:02,0\nAnn: One real\nconcern: toner.\n\n2\n00:02,0 --> 00:03,0\n- Bo: Yo.\n>> CY: Hey.", [("Ann", "One real concern: toner."), ("Bo", "Yo."), ("CY", "Hey.")]),
        ("0:0:1.0 --> 0:0:2.0\nAnn\nHi.\n0:0:2.0 --> 0:0:3.0\nCy\n0:0:3.0 --> 0:0:4.0\nBo\nYo.", [("Ann", "Hi."), ("Bo", "Yo.")]),
        ('3/12/26, 9:31 - Bob "Plumber": <Media omitted>\nthe leak', [('Bob "Plumber"', "the leak")]),
        ("09:30:04 From Minh To Nguyen to Everyone:\n\thi", [("Minh To Nguyen", "hi")]),
        ("2026-03-12 09:30:05\tAnn Lee\thi\n2026-03-12 09:30:06\tBo\tyo", [("Ann Lee", "hi"), ("Bo", "yo")]),
        ('speaker\ttext\nAnn\t"Soon" is no date', [("Ann", '"Soon" is no date')]),
        ('[{"role": "System", "author": "", "content": "x"}, {"role": "user", "author": "Ann", "content": "hi"}]', [("Ann", "hi")]),
    ],
    ids=lambda value: ascii(value)[:24],
)  # fmt: skip
def test_speech_keeps_its_words_and_its_speaker(saved, text, expected):
    assert said(saved(text)) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Help\n-------\nType <your number> or <script> here.", "Help\nType <your number> or <script> here."),
        ('<div class="has-sidebar"><p>Fees</p></div><aside><article>Related</article></aside><div class="sidebar-left">x</div>', "Fees"),
        ('<h2>Go</h2><ol start="2"><li>Click <span class="menu">File</span></li></ol><section id="cookies"><h2>Cookies</h2></section>', "Go\n2. Click File\nCookies"),
        ('<meta charset="iso-8859-1"><p>It’s €15'.encode("cp1252"), "It’s €15"),
    ],
)  # fmt: skip
def test_content_that_looks_like_markup_is_kept(saved, content, expected):
    assert read_document(saved(content)) == expected


def test_names_alone_above_their_text(saved):
    text = f"Ana Ruiz\nHello.\n\nBo\n{B}\n\nAna Ruiz\nFine.\n\nBo\nBye.\n\nCy\nWait."
    assert said(saved(text)) == [
        ("Ana Ruiz", "Hello."),
        ("Bo", B),
        ("Ana Ruiz", "Fine."),
        ("Bo", "Bye."),
        ("Cy", "Wait."),
    ]


def test_a_pasted_line_does_not_change_the_format(saved):
    assert [name for name, _ in said(saved("Ana: hi\nBo: see\n09:30 <cy> boo\nAna: ok"))] == ["Ana", "Bo", "Ana"]


def test_slack_names_links_and_emoji(saved):
    saved(json.dumps([{"id": "U1", "real_name": "Ana"}]), "users.json")
    text = "<@U1> see <https://x.example?a=1&amp;b=2> or <https://y.example|this> &lt;3 :tada:"
    messages = [
        {"type": "message", "ts": "1", "user": "U1", "text": text, "subtype": kind} for kind in ("channel_join", "")
    ]
    assert said(saved(json.dumps(messages), "general/day.json")) == [
        ("Ana", "@Ana see https://x.example?a=1&b=2 or this <3 🎉")
    ]


@given(
    st.lists(st.text('ab ,;"\n', min_size=1).map(str.strip).filter(lambda t: t and " \n" not in t), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_quoted_cell_reads_back(saved, texts, delimiter):
    rows = [f'Ana{delimiter}"{text.replace(chr(34), chr(34) * 2)}"' for text in texts]
    assert said(saved("\n".join([f"speaker{delimiter}text", *rows]))) == [("Ana", text) for text in texts]


def test_docx_transcripts_and_documents(tmp_path):
    teams, page = docx.Document(), docx.Document()
    for text in ("Sync", "5m 38s", "Bo started transcription", f"Zoé Li   0:04\n{A}", f"Bo   0:09\n{B}"):
        teams.add_paragraph(text)
    teams.save(tmp_path / "teams")
    assert said(tmp_path / "teams") == [("Zoé Li", A), ("Bo", B)]
    heading = page.add_heading("Fees")._p
    heading.append(docx.oxml.OxmlElement("w:ins"))  # a tracked change
    heading[-1].append(heading[-2])
    for cell, text in zip(page.add_table(1, 2).rows[0].cells, ("Lens", "€9"), strict=True):
        cell.text = text
    page.sections[0].footer.add_paragraph("All rights reserved")
    page.save(tmp_path / "page")
    assert read_document(tmp_path / "page") == "Fees\nLens | €9"


@pytest.mark.parametrize(
    "content",
    [
        '<html><body><nav>Shop</nav><div class="cookie-banner">OK?</div><h1>Fees</h1><!-- x --><ul><li><p>Ask <a href="/u">us</a> &amp; <b>wait</b></p></li></ul><table><tr><td><p>Lens</p></td><td>€9</td></tr></table><script>x</script><footer>©</footer>'.encode(),
        '<meta charset="iso-8859-15"><div>Menu</div><main><header>Fees</header><li id="cookies">Ask us &amp; wait</li><table><tr><th>Lens<th>€9</table></main>'.encode("iso-8859-15"),
        "---\ntitle: x\n---\nFees\n====\n<!-- x -->\n* Ask [us][1] & __wait__\n\n| Lens | €9 |\n|---|---|\n\n[1]: /u",
        "Fees\r\n- Ask us & wait\r\nLens | €9".encode("cp1252"),
    ],
)  # fmt: skip
def test_documents_lose_their_markup_and_furniture(saved, content):
    assert read_document(saved(content)) == "Fees\n- Ask us & wait\nLens | €9"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("It costs ~~€20~~ €15.", "It costs €15."),
        ("# Fees\nIt costs <s>€20</s> €15.", "Fees\nIt costs €15."),
        ("<html><p>It costs <del>€20</del> €15.</p>", "It costs €15."),
        ("Fees\n\n| A | B |\n|---|---|\n| 1 | 2 |\n\n| C | D |\n|---|---|\n\nEnd", "Fees\nA | B\n1 | 2\n\nC | D\nEnd"),
        ('<html><table><tr><td rowspan="2">Lamp<td>1<td rowspan=2>x<tr><td>3<tr><td>Lens<td>5<td>y</table>', "Lamp | 1 | x\nLamp | 3 | x\nLens | 5 | y"),
        ('<html><section id="reset-menu"><h2>Reset</h2>Hold it.</section><div id="side-menu"><h2>More</h2></div>', "Reset\nHold it."),
    ],
)  # fmt: skip
def test_a_document_says_what_its_reader_would_see(saved, content, text):
    assert read_document(saved(content)) == text


def test_a_docx_loses_struck_text_and_keeps_its_tables_apart(tmp_path):
    page = docx.Document()
    paragraph = page.add_paragraph("It costs ")
    paragraph.add_run("€20 ").font.strike, paragraph.add_run("€15.").font.strike = True, False
    for row in (("A", "B"), ("C", "D")):
        for cell, text in zip(page.add_table(1, 2).rows[0].cells, row, strict=True):
            cell.text = text
        page.add_paragraph()
    page.save(tmp_path / "page")
    assert read_document(tmp_path / "page") == "It costs €15.\nA | B\n\nC | D"


def test_notes_above_the_first_speaker_are_kept(saved):
    path = saved("Weekly sync\nWe moved the launch to Friday\nDate: 2 May\nbudget is 40k\nAna: hi\nBo: yo\n")
    assert said(path) == [(None, "We moved the launch to Friday\nbudget is 40k"), ("Ana", "hi"), ("Bo", "yo")]


def write_pdf(path, pages):
    writer = pypdf.PdfWriter()
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Helvetica")}
    )
    for lines in pages:
        page, stream = writer.add_blank_page(600, 800), ContentStream(None, None)
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        stream.set_data(f"BT /F 12 Tf 50 780 Td {' '.join(f'0 -20 Td ({line}) Tj' for line in lines)} ET".encode())
        page.replace_contents(stream)
    writer.write(path)
    return path


def test_a_pdf_loses_running_lines_and_a_scan_is_named(tmp_path):
    pages = [["Lamp Ltd", "Fees", "A lens costs", "90", "1"], ["Lamp Ltd", "Hours", "We open at nine.", "Page 2 of 2"]]
    assert read_document(write_pdf(tmp_path / "a.pdf", pages)) == "Fees\nA lens costs\n90\nHours\nWe open at nine."
    with pytest.raises(ValueError, match=r"scan\.pdf: .*probably a scan"):
        read_document(write_pdf(tmp_path / "scan.pdf", [[]]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)) * 9, "binary"),
        ("Just a paragraph of prose.\nAnd another.", "layout is unknown"),
        ('[{"speaker": "Ana", "text": "hi"}, {"spea', "cut short"),
        ('[{"speaker": "Ana", "text": "hi"}, {"speaker": "Bo"}]', "record 1 has no speaker and text"),
        ('{"a":' * 100_000, "nested too deeply"),
        ('speaker,text\nAna,"hi\nBo,yo', "line 3 of its table is broken"),
        ("speaker,text\nAna,hi, all", "3 cells under a header of 2"),
        ("speaker,text\n", "nobody says anything"),
        ("WEBVTT\n\n1\n00:01.000 --> 00:02.000\nAna: hi\n\n2\n00:02.000 --> 00:0", "cut short"),
        (b"PK\x03\x04 and no more", "damaged or cut short"),
        (b"%PDF-1.4 and no more", "damaged or cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(saved, content, cause):
    with pytest.raises(ValueError, match=rf"\A.*export\.txt: .*{cause}.*\Z"):
        read_dialogue(saved(content))


def test_files_past_a_limit_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 3 * 2**20)
    monkeypatch.setattr(documents, "MAX_UNPACKED_BYTES", 2 * 2**20)
    with pytest.raises(ValueError, match="unpacks to more than 2 MiB"):
        read_document(tmp_path / "big.docx")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="is larger than"):
        read_document(tmp_path / "big.docx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("A: x\n" * 2_000_001, "more than 2,000,000 lines that"),
        ("x" + "\n" * 6_000_001, "6,000,000 lines"),
        ("[" + "{}," * 5_000_000, "more than 5,000,000 JSON"),
    ],
    ids=["lines", "blank lines", "json"],
)
def test_too_many_turns_are_refused_before_any_is_parsed(tmp_path, monkeypatch, content, cause):
    monkeypatch.delattr("modeling_quisg.readers._turns")
    (tmp_path / "chat").write_text(content)
    with pytest.raises(ValueError, match=cause):
        read_dialogue(tmp_path / "chat")


def test_deeply_nested_markdown_is_read_whole_or_refused(tmp_path):
    def nested(depth):
        (tmp_path / "page.md").write_text("# Steps\n" + "".join(f"{'  ' * i}- step {i}\n" for i in range(depth)))
        return read_document(tmp_path / "page.md")

    assert nested(30).endswith("- step 29")
    with pytest.raises(ValueError, match="nested too deeply"):
        nested(60)


def test_markdown_as_copied_from_a_page(tmp_path):
    (tmp_path / "page.md").write_text("---  \ntitle: x  \n--- \n##\u00a0Fees  \n-\u00a0Lens", encoding="utf-8")
    assert read_document(tmp_path / "page.md") == "Fees\n- Lens"


@pytest.mark.parametrize(
    "text",
    [
        "WEBVTT\n\n00:01.000 --> 00:04.000\n<v Ana Ruiz>A room.\n\n00:05.000 --> 00:08.000\n<v Bo>I will book it.\n",
        "[02/01/2026, 09:30:00] Ana Ruiz: A room.\n[02/01/2026, 09:31:00] Bo: I will book it.\n",
        "Ana Ruiz   0:01\nA room.\n\nBo   0:05\nI will book it.\n",
    ],
)
def test_no_break_spaces_hide_no_turn(tmp_path, text):
    (tmp_path / "chat.txt").write_text(text.replace(" ", "\u00a0"), encoding="utf-8")
    turns = [(turn["speaker"], turn["text"]) for turn in read_dialogue(tmp_path / "chat.txt")]
    assert turns == [("Ana Ruiz", "A room."), ("Bo", "I will book it.")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ana: The code is 4412.\n---\nBo: Thanks.", [("Ana", "The code is 4412."), ("Bo", "Thanks.")]),
        ("Ana: Hi\n---\nBo: Hello\n---\nAna: Bye", [("Ana", "Hi"), ("Bo", "Hello"), ("Ana", "Bye")]),
        ("Minutes: weekly sync\n---\nAna: Hi\nBo: Hello", [("Ana", "Hi"), ("Bo", "Hello")]),
        ("Organizer: Hi\nBo: Hello\nOrganizer: Bye", [("Organizer", "Hi"), ("Bo", "Hello"), ("Organizer", "Bye")]),
        ("Organizer: Cy\nAna: Hi\nBo: Hello", [("Ana", "Hi"), ("Bo", "Hello")]),
        ("<ana> it is blank\n<bo> close the <div> there", [("ana", "it is blank"), ("bo", "close the <div> there")]),
        ("role,content\nSystem,Be brief.\nuser,Hi\nassistant,Hello", [("user", "Hi"), ("assistant", "Hello")]),
        (
            '{"utterances": [{"name": "Ana", "start": 0, "text": "hi"}, {"name": "Bo", "start": 3, "text": "hello"}]}',
            [("Ana", "hi"), ("Bo", "hello")],
        ),
        (f"Ana: We should {'go ' * 20}on\nbob: fine", [("Ana", f"We should {'go ' * 20}on"), ("bob", "fine")]),
    ],
)
def test_each_turn_is_kept_and_is_its_own_speakers(saved, text, expected):
    assert [(turn["speaker"], turn["text"]) for turn in read_dialogue(saved(text))] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<p>It is £10<sup>1</sup> from the 1<sup>st</sup>, a m<sup>2</sup>.", "It is £10^1 from the 1st, a m2."),
        ("<div><h1>Returns</h1><p>In 45 days.</div><article>Blog</article>", "Returns\nIn 45 days.\nBlog"),
        ("<div>Shop, sign in, basket</div><article><h1>Returns</h1></article>", "Returns"),
        ("<main><p>45 days.</p><aside>Not in a sale.</aside></main>", "45 days.\nNot in a sale."),
        (
            "<p>45 days.</p><aside class='is-warning'>Not in a sale.</aside><aside>Ad</aside>",
            "45 days.\nNot in a sale.",
        ),
        ("Prices\n------\nPlan\tPrice\nBasic\t£5\n\nOne\nline", "Prices\nPlan | Price\nBasic | £5\nOne line"),
    ],
)
def test_a_page_keeps_its_numbers_rows_and_warnings(saved, content, expected):
    assert read_document(saved(content)) == expected


def test_a_footnote_mark_in_a_docx_does_not_join_the_number_before_it(tmp_path):
    document = docx.Document()
    document.add_paragraph("It is £10").add_run("1").font.superscript = True
    document.save(tmp_path / "page.docx")
    assert read_document(tmp_path / "page.docx") == "It is £10^1"
