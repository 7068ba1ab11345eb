"""A file's text is right, or the file is refused."""

import pytest

import filedge
from tests.space import chunks_of

TEXTS = {
    "cp1251": "Аптека на Садовой улице",
    "cp1250": "Opłata za wodę, Łódź, zwrot należności, część żółta",
    "cp1253": "Πληρωμή λογαριασμού ρεύματος",
    "gb18030": "中山路书店的交易时间",
    "cp950": "台北銀行信用卡繳款",
    "cp949": "서울은행 카드 결제 대금",
    "cp932": "①東京でのカードご利用分",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["Zoë", "€", "£5 ½ ±©®", "fee of £5", "Größe – “groß”", "é", "Kraków"])
def test_the_usual_encodings_need_no_option(space, encoding, word):
    assert space.define({"k": "string"}).load(f"k\n{word}\n".encode(encoding)) == [[word]]


@pytest.mark.parametrize("declared", [None, "cp1252", "gbk", "utf-16-le"])
@pytest.mark.parametrize("word", ["😀🎉✓→★", "Иван 山田 مرحبا", "\x1b[31m\x07¤§¶", "aÉbÉcÉ"])
def test_utf_8_is_never_taken_for_another_encoding(space, word, declared):
    assert space.define({"k": "string"}, source={"encoding": declared}).load(f"k\n{word}\n") == [[word]]


@pytest.mark.parametrize(("encoding", "text"), TEXTS.items())
def test_other_encodings_are_detected_shown_and_recorded(space, encoding, text):
    content = f"k;n\n{text};1\n".encode(encoding)
    assert space.define({"k": "string"}).load(content) == [[text]]
    [note] = space.json("author", space.land("u.csv", content, "."), "--yes")["notes"]
    assert encoding in note
    assert text[:8] in note
    assert filedge.load(pipeline="u").definition.source.encoding == encoding


@pytest.mark.parametrize(
    ("word", "encoding"), [("Иван", "cp1251"), ("서울", "cp949"), ("Győr", "cp1250"), ("Opłata", "cp1250")]
)
def test_too_little_text_to_tell_is_refused_until_its_encoding_is_declared(space, word, encoding):
    content = f"k\n{word}\n".encode(encoding)
    assert "in.csv:2: it is not UTF-8, and does not show its encoding" in space.define({"k": "string"}).refusal(content)
    assert space.define({"k": "string"}, source={"encoding": encoding}).load(content, "again.csv") == [[word]]


@pytest.mark.parametrize("declared", [None, "cp1252"])
@pytest.mark.parametrize("others", [b"", b"th\xe9\n" * 9])
def test_a_stray_byte_in_utf_8_names_its_line(space, declared, others):
    said = space.define({"k": "string"}, source={"encoding": declared}).refusal(
        "k\nJosé\n".encode() + b"caf\xe9\n" + others
    )
    assert "in.csv:3: this line has a byte that is not UTF-8" in said


def test_a_late_byte_settles_the_encoding_or_names_its_line(space):
    with chunks_of(64):
        said = space.define({"k": "string"}).refusal("k\né\n".encode() + b"abc\n" * 100 + b"caf\xe9\n")
        assert "in.csv:103: this is not utf-8 text" in said
        assert space.load(b"k\n" + b"abc\n" * 100 + b"caf\xe9\n", "late.csv")[-1] == ["café"]


def test_utf_16_that_starts_outside_ascii_needs_its_encoding(space):
    content = "имя\nИван\n".encode("utf-16-le")
    assert "utf-16-le" in space.define({"имя": "string"}).refusal(content)
    assert space.define({"имя": "string"}, source={"encoding": "utf-16-le"}).load(content, "b.csv") == [["Иван"]]


@pytest.mark.parametrize("header", ["k,v", '"k","v"'])
def test_a_repeated_header_after_a_bom_is_a_header(space, header):
    content = f"\ufeff{header}\na,b\n\ufeff{header}\nc,d\n"
    assert space.define({"k": "string", "v": "string"}).load(content) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(("declared", "encoding"), [("cp1251", "koi8-r"), ("cp1252", "cp1251")])
def test_a_file_that_is_plainly_not_in_the_declared_encoding_is_refused(space, declared, encoding):
    space.define({"k": "string"}, source={"encoding": declared})
    assert "Аптека на Садовой" in space.refusal(f"k\n{TEXTS['cp1251']}\n".encode(encoding))


def test_utf_8_that_is_joined_to_western_text_names_its_line(space):
    with chunks_of(64):
        said = space.define({"k": "string"}).refusal(b"k\n" + b"caf\xe9\n" * 200 + "Müller\n".encode())
    assert "in.csv:202: this line is UTF-8, in a file that is not" in said
