"""A certificate verifies alone, and no edit to it does."""

import hashlib
import json
import shutil

import pytest
from commands import overheard, overheard_json
from examinees import EXAMPLES, STEPPER, program
from hypothesis import given
from hypothesis import strategies as st

from overheard import InputError, RunError, exam, verify
from overheard.exams.certificate import embedded_record
from overheard.exams.record import Record


@pytest.fixture(scope="module")
def taken(tmp_path_factory):
    return exam(STEPPER, "paper", adaptive=True, budget=3, out=tmp_path_factory.mktemp("exam"))


@pytest.fixture(scope="module")
def verify_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("elsewhere") / "copy.html"

    def check(page):
        path.write_bytes(page.encode())
        return verify(path)

    return check


def test_the_file_alone_gives_the_same_result_and_names_the_candidates_files(taken, tmp_path):
    copy = shutil.copy(taken.certificate, tmp_path)
    result = overheard_json("verify", copy, cwd=tmp_path)
    assert result == {"verified": True} | taken.as_json()
    assert hashlib.sha256((EXAMPLES / "stepper.py").read_bytes()).hexdigest() in taken.certificate.read_text()


def test_line_endings_and_a_byte_order_mark_are_no_edit(taken, verify_page):
    assert (
        verify_page("\ufeff" + taken.certificate.read_text().replace("\n", "\r\n")).ability == taken.ability
    )


@given(share=st.floats(0, 1), character=st.sampled_from("07a <"), replaces=st.booleans())
def test_an_edit_anywhere_is_found(taken, verify_page, share, character, replaces):
    page = taken.certificate.read_text()
    place = int(share * len(page))
    edited = page[:place] + character + page[place + replaces :]
    if edited != page:
        with pytest.raises((RunError, InputError)):
            verify_page(edited)


def test_a_changed_verdict_is_shown_and_exits_with_1(taken, tmp_path):
    (tmp_path / "page.html").write_text(taken.certificate.read_text().replace("<b>FAIL", "<b>PASS"))
    done = overheard("verify", tmp_path / "page.html", "--json")
    assert done.returncode == 1 and json.loads(done.stdout)["verified"] is False
    assert "<b>PASS" in done.stderr and "<b>FAIL" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda record: record["attempts"][0].update(answer=[23, 16, 1500]), "where the exam sets|reads"),
        (lambda record: record["attempts"][0].update(answer=[99, 16, 1500]), "power_dbm = 99"),
        (lambda record: record["attempts"][0].update(answer=None), "either an answer"),
        (lambda record: record["attempts"].pop(), "ends before item"),
        (lambda record: record["attempts"].reverse(), "where the exam sets"),
        (lambda record: record["conditions"].update(budget=2), "more probes than the budget"),
        (lambda record: record["conditions"].update(bank_sha256="0"), "bank is not the one"),
        (lambda record: record["conditions"].update(calibration_sha256="0"), "calibration is not the one"),
    ],
)
def test_an_edited_record_is_found_even_with_its_hash_put_right(taken, verify_page, edit, cause):
    page = taken.certificate.read_text()
    fields = json.loads(embedded_record(page))
    edit(fields)
    record = Record.model_validate(fields)
    page = page.replace(embedded_record(page), record.canonical()).replace(
        taken.record.sha256(), record.sha256()
    )
    with pytest.raises(RunError, match=cause):
        verify_page(page)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("result.json", '"fail"', '"pass"'),
        ("attempts.jsonl", "700", "800"),
        ("exam.json", '"seed": 0', '"seed": 1'),
    ],
)
def test_an_edit_to_the_directory_is_found(taken, tmp_path, name, old, new):
    folder = shutil.copytree(taken.certificate.parent, tmp_path / "copy")
    assert verify(folder).verdict == "fail"
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    with pytest.raises(RunError, match=name):
        verify(folder)


def test_markup_from_a_candidate_stays_text(tmp_path):
    markup = "</script><img src=x>"
    engine = program(tmp_path, "say({'error': sys.argv[1]}); continue") + f" '{markup}' '\r'"
    result = exam(engine, "paper", items=1, out=tmp_path / "exam")
    page = result.certificate.read_text()
    assert "<img" not in page and page.count("</script>") == 1
    assert markup in verify(result.certificate).responses[0].detail


def test_another_file_is_no_certificate(verify_page):
    with pytest.raises(InputError, match="no certificate"):
        verify_page("<html></html>")
