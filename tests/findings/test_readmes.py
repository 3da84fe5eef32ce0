"""The READMEs quote the notebooks' written findings."""

import re
import shutil

from spklib.report import publish
from tests.published_text import WrittenFindings


def test_build_report_page_quotes_findings_with_valid_links(published):
    page = publish.build_report_page(published)
    assert WrittenFindings("09").text.removeprefix("## Findings ") in " ".join(page.split())
    link_targets = re.findall(r"\]\(([^)]+)\)", page)
    assert "../notebooks/14_mismatch_puzzle.ipynb" in link_targets
    assert [target for target in link_targets if not (published.path / target).exists()] == []


def test_write_readmes_changes_only_text_between_headline_marks(project, tmp_path):
    shutil.copytree(project / "report", tmp_path / "report", ignore=shutil.ignore_patterns("*.pdf", "*.svg", "draws"))
    (tmp_path / "README.md").write_text("before\n<!-- headline -->\nstale\n<!-- /headline -->\nafter\n")
    publish.write_readmes(tmp_path)
    readme = (tmp_path / "README.md").read_text()
    assert readme.startswith("before\n<!-- headline -->\n**Across recording sessions.**")
    assert readme.endswith(" |\n<!-- /headline -->\nafter\n")
    assert "stale" not in readme
