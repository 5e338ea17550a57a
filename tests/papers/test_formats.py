"""Each format gives the numbers that its reader would see, at their lines, and none from its markup."""

import docx
import pytest
from docx.oxml import parse_xml

from harness import papers
from harness.errors import ReadError
from harness.papers.numbers import numbers_in


@pytest.fixture
def found(tmp_path):
    def found(text, name="paper.md"):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        return [(number.line, number.mention.value.text) for number in numbers_in(papers.read(tmp_path / name))]

    return found


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("r = .42, and b = −1.5, or –2.5, or -3.5.", [0.42, -1.5, -2.5, -3.5]),
        ("There were 12,345 rows, or 12\u2009345, and 1,234.5 on average.", [12345, 12345, 1234.5]),
        ("It was 0.81 ± 0.02, or 0.81+/-0.02, or 81.0±2.0%.", [0.81, 0.02, 0.81, 0.02, 81, 0.02]),
        ("It was 0.81 (95% CI 0.78–0.84), [0.78, 0.84], 78%-84%.", [0.81, 0.78, 0.84, 0.78, 0.84, 0.78, 0.84]),
        (r"It was 0.52\*\*\* and **0.61**†, p = 3.2e-5 or 3.2 × 10<sup>−5</sup>.", [0.52, 0.61, 3.2e-5, 3.2e-5]),
        ("It was 91,2 % or 0,912 or 91·2 per cent.", [0.912, 0.912, 0.912]),
        (r"It was $0.81 \pm 0.02$ and $81.5\%$ and &minus;0.3.", [0.81, 0.02, 0.815, -0.3]),
        ("It had 4.5e-02(0.95), RMSE=17.61K and 98.5% confidence.", [0.045, 0.95, 17.61, 0.985]),
        (r"It was $3.42 \times 10^{-4}$, or 3.42 × 10⁻⁴, ![at 0.5](a.png). <div><![x]>", [3.42e-4, 3.42e-4, 0.5]),
        ("It took 12.5ms, which is 3.2x less.", [12.5, 3.2]),
        ("F(2, 87) = 4.31, t(28) = 2.05, p < .001", [4.31, 2.05, 0.001]),
    ],
)
def test_numbers_are_read_as_authors_write_them(tmp_path, text, values):
    (tmp_path / "paper.md").write_text(text)
    assert [number.mention.value.number for number in numbers_in(papers.read(tmp_path / "paper.md"))] == values


@pytest.mark.parametrize(
    "text",
    [
        "## 4.2 Results",
        "See Section 3.1, Tables 2 and 3, Fig. 4, Eq. (5), § 6.2 and p. 17 [3, 7–9].",
        "We used ResNet-50, GPT-3.5, CIFAR-10, a 7B model, F1, R^2 and 5-fold splits on the 3rd day.",
        "It is at https://example.org/0.912, doi:10.1000/182.5 and arXiv:2101.01234, in version 1.4.2 of 2024-05-06.",
        "[the curve](img/0.912.png) ![a curve](0.912.png){width=50%} <img width='91.2' src='a.png'>",
        "`x = 0.912` <!-- 0.912 -->\n\n```\naccuracy 0.912\n```\n\n    accuracy 0.912\n\n<pre>0.912</pre>",
        "1. one\n2. two\n\n~~0.912~~",
        "Accuracy was 0.912. <!-- harness: ignore -->",
        "# References\n\nLee (2019). A title. Journal 12, 345-367.",
    ],
)
def test_what_is_no_result_is_not_listed(found, text):
    assert found(text) == []


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_markdown_gives_each_numbers_line(found, ending):
    text = "\ufeffA\n0.11 [b](c/0.22) 0.22\n\n> - d\n>   0.33\n\n|e|f|\n|-|-|\n|g \\| h|0.44|"
    text += "\n\n<table>\n<tr><td>0.55\n</table>\n"
    assert found(text.replace("\n", ending)) == [(2, "0.11"), (2, "0.22"), (5, "0.33"), (9, "0.44"), (12, "0.55")]


def test_a_fraction_has_two_numbers_and_a_receipts_id_has_none(found):
    assert found("$$\\frac{-7.96}{4.86}$$ in 20260102-030405-0a1b2c3d", "a.md") == [(1, "-7.96"), (1, "4.86")]


def test_a_latex_title_is_read_where_it_is_written(found):
    text = "\\documentclass{article}\n\\title[0.11]{An accuracy of 0.94}\n\\begin{document}\\maketitle\n\n0.22"
    assert found(text, "main.tex") == [(2, "0.94"), (5, "0.22")]


def test_latex_layout_comments_and_code_are_no_results(found):
    text = r"""\documentclass[11pt]{article}
\setlength{\parskip}{0.5em}\pgfplotsset{compat=1.18}\newcommand{\be}{\begin{equation}}
\begin{document}
\section*{Results}\label{sec:4.5}\vspace{-0.3cm}\includegraphics[scale=0.91]{a0.5}
See \citep[p.~44]{lee2019} and Table~\ref{t:1}, \url{http://a.org/b%20c/0.5} 0.11 % 0.99
\begin{lstlisting}
x = 0.99 $ {
\end{lstlisting}
\let\ifdraft\iffalse \setstretch{1.3} \texttt{--cut 0.99} \iffalse 0.99 \fi \verb|0.99| $x_{1}^{2} = 0.22$ \\[0.5ex]
\hskip 2.5pt \parbox{0.45\linewidth}{0.33}
0.99 % harness: ignore
\begin{tabular}{p{2.5cm}r}\cmidrule(lr){1-2}\multirow{2}{*}{a} & \cellcolor{red!20}0.44\end{tabular}
\end{document}
0.99
"""
    assert found(text, "a.tex") == [(5, "0.11"), (9, "0.22"), (10, "0.33"), (12, "0.44")]


def test_latex_numbers_are_read_through_markup_and_macros(found):
    text = r"""\newcommand{\acc}{91.2}\def\best#1{\textbf{#1}}
\newcommand\withsd[2][0.5]{$#2_{\pm #1}$}
\acc\% and 1{,}234 and 12\,345 and $-$0.5 and \num[round-mode=places]{-1.5e-3} and \SI{44.5}{\percent}
\best{0.61}$^{***}$ \withsd[0.2]{7.1} $2.5 \times 10^{-4}$ 0.1--0.2
"""
    assert [text for _, text in found(text, "a.tex")] == [
        *("91.2%", "1,234", "12 345", "-0.5", "-1.5e-3", "44.5 %"),
        *("0.61", "7.1", "0.2", "2.5 × 10^-4", "0.1", "0.2"),
    ]


def test_inputs_are_followed_and_a_missing_one_is_an_error(found, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.tex").write_text("vs.\\\n0.11 \\def\\dir{parts}\\input{\\dir/b.tex}\n% \\input{gone}\n")
    (tmp_path / "parts/b.tex").write_text("0.22")
    main = "\\documentclass{article}\\input{glyphtounicode}\\begin{document}\\include{parts/a}\n"
    assert found(main, "main.tex") == [(2, "0.11"), (1, "0.22")]
    with pytest.raises(ReadError, match=r"main\.tex:2 inputs gone, which is missing"):
        found(main + "\\input{gone}", "main.tex")
    assert [path.name for path in papers.files(tmp_path, ["main.tex"])] == ["main.tex", "a.tex", "b.tex"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r"\input{a}", "without end"),
        (r"\def\x{" + "a " * 50 + r"\x\x\x}\x", "too long"),
        ("\n\\label{open 0.5", "a.tex:2 has a brace"),
    ],
)
def test_latex_that_cannot_be_read_is_refused_with_its_cause(found, text, cause):
    with pytest.raises(ReadError, match=cause):
        found(text, "a.tex")


def test_word_gives_paragraphs_cells_and_accepted_changes(found, tmp_path):
    word = docx.Document()
    word.add_heading("2.1 Results")
    paragraph = word.add_paragraph("It was 0.")
    paragraph.add_run("11").bold = True
    paragraph.add_run(" and 0.22")
    paragraph.add_run("17").font.superscript = True
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    changed = word.add_paragraph()._p
    changed.append(parse_xml(f"<w:del {space}><w:r><w:delText>0.99</w:delText></w:r></w:del>"))
    changed.append(parse_xml(f"<w:ins {space}><w:r><w:t>0.33</w:t></w:r></w:ins>"))
    word.add_table(2, 2).cell(1, 1).text = "0.44"
    word.add_comment(word.add_paragraph("0.99").runs, "harness: ignore")
    word.save(tmp_path / "a.docx")
    assert found(None, "a.docx") == [(2, "0.11"), (2, "0.22"), (3, "0.33"), (5, "0.44")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"0.5", "no Word document"),
        ("a.pdf", b"%PDF", "no format"),
        ("a.tex", "\nLévy".encode("latin-1"), r"not UTF-8 text \(line 2\)"),
        ("a.md", b" " * (21 << 20), "limit"),
        ("a.md", None, "missing"),
    ],
    ids=["word", "pdf", "latin", "large", "missing"],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ReadError, match=cause):
        papers.read(tmp_path / name)
