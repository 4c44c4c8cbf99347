from pathlib import Path

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_COLOR_INDEX
from docx.shared import Inches, Pt, RGBColor
from reportlab.pdfgen.canvas import Canvas

from tasklab.data.formats.documents import read_document

WHITE = RGBColor(255, 255, 255)


def read(name):
    text, markup = read_document(Path(name))
    parts = [(text[start:end], kind) for start, end, kind in markup.parts]
    return text.split(), markup.hidden_words, parts


def test_word_gives_only_what_a_reader_sees(capsys):
    word = docx.Document()
    base = word.styles.add_style("Base", WD_STYLE_TYPE.PARAGRAPH)
    base.font.hidden = True
    word.styles.add_style("Derived", WD_STYLE_TYPE.PARAGRAPH).base_style = base
    word.add_paragraph("styled away", "Derived").add_run(" shown").font.hidden = False
    paragraph = word.add_paragraph("plain ")
    paragraph.add_run("vanished ").font.hidden = True
    paragraph.add_run("tiny ").font.size = Pt(1)
    paragraph.add_run("white ").font.color.rgb = WHITE
    marked = paragraph.add_run("highlighted").font
    marked.color.rgb, marked.highlight_color = WHITE, WD_COLOR_INDEX.BLACK
    word.save("a.docx")
    assert read("a.docx") == (["shown", "plain", "highlighted"], 5, [])
    assert "a.docx has 5 hidden words" in capsys.readouterr().err


def test_word_marks_quotations_references_and_tables():
    word = docx.Document()
    word.styles.add_style("Bibliography", WD_STYLE_TYPE.PARAGRAPH)
    word.add_paragraph(" styled", "Intense Quote")
    word.add_paragraph("indented").paragraph_format.left_indent = Inches(0.5)
    word.add_paragraph("own").paragraph_format.first_line_indent = Inches(0.5)
    word.add_paragraph("item", "List Bullet 2")
    word.add_table(1, 1).cell(0, 0).text = "cell"
    word.add_paragraph("entry ", "Bibliography")
    word.save("a.docx")
    kinds = {"styled": "quotation", "indented": "quotation", "cell": "table", "entry": "references"}
    assert read("a.docx")[2] == list(kinds.items())


def test_markdown_loses_comments_and_front_matter_but_not_code_that_looks_like_them():
    Path("a.md").write_text(
        "---\ntitle: Draft\n---\n<!--\none\n\ntwo\n--> first\n\nsecond <!-- three --> `<!--` third "
        '`-->`\n\n[//]: # (four)\n\n<p style="display: none">five</p>\n\n```\n<!-- code -->\n```\n'
    )
    words, hidden, _ = read("a.md")
    assert " ".join(words) == "first second `<!--` third `-->` ``` <!-- code --> ```"
    assert hidden >= 7


def test_a_pdf_loses_white_and_tiny_text_but_not_white_on_a_colour_or_the_words_of_a_scan():
    pdf = Canvas("a.pdf")
    pdf.saveState()
    pdf.setFillColorRGB(1, 1, 1)
    pdf.drawString(50, 700, "white on white")
    pdf.restoreState()
    pdf.drawString(50, 650, "plain")
    pdf.setFontSize(1)
    pdf.drawString(50, 600, "tiny")
    pdf.showPage()
    pdf.drawString(50, 750, "scanned", mode=3)
    pdf.rect(0, 600, 300, 120, fill=1, stroke=0)
    pdf.setFillGray(1)
    pdf.drawString(50, 700, "banner")
    pdf.save()
    assert read("a.pdf") == (["plain", "scanned", "banner"], 4, [])
