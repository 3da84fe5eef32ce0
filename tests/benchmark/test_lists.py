"""Test the reader of trial lists and score files."""

import pytest

from spklib.benchmark import lists

TRIALS = [("007", "1/a", 0.5, True), ("007", "2/b", -1.25, False), ("8", "1/a", 0.0, False), ("8", "2/b", 3.0, True)]


@pytest.mark.parametrize(
    ("header", "line_template"),
    [
        ("", "{enrolment} {test} {score} {word}"),
        ("", "{bit} {enrolment} {test} {score}"),
        ("", "{score}\t{enrolment}\t{test}\t{bit}"),
        (",enroll,test,score,label\n", '7,{enrolment},{test},"{comma_score}",{bit}.0'),
        ("# a comment\n", "  {enrolment}  {test}   {score:e} {word}\r\n"),
        ("", '"{enrolment}", "{test}", {score}, {bit}'),
        ("My scores;;;\nLabel;Score;Enrol;Test\n;;;\n", "{word};{comma_score};{enrolment};{test}"),
        ("", "{enrolment} {test} {comma_score} {word}"),
        ("modelid\tsegmentid\tside\tLLR\ttargettype\n", "{enrolment}\t{test}\ta\t{score}\t{word}"),
        ("modelid\tsegmentid\tchannel\tLLR\ttargettype\n", "{enrolment}\t{test}\tg729\t{score}\t{word}"),
    ],
)
def test_read_trials_gives_same_table_for_every_form(tmp_path, header, line_template):
    lines = [
        line_template.format(
            enrolment=enrolment,
            test=test,
            score=score,
            comma_score=str(score).replace(".", ","),
            bit=int(is_target),
            word="Target" if is_target else "nontarget",
        )
        for enrolment, test, score, is_target in TRIALS
    ]
    (tmp_path / "scores").write_text(header + "\n".join(lines), "utf-16")
    trials = lists.read_trials(tmp_path / "scores", has_scores=True)
    assert list(trials.itertuples(index=False, name=None)) == TRIALS
