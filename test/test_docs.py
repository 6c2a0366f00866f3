import doctest
import re
from pathlib import Path

import pytest

from torch_geometric_s3gc.estimator import s3gc_clustering

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]


def extract_examples(page):
    text = page.read_text(encoding='utf-8')
    return re.findall(r'```python\n(.*?)```', text, re.DOTALL)


@pytest.mark.parametrize(
    'page',
    [page for page in PAGES if extract_examples(page)],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec('\n'.join(extract_examples(page)), {})


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    text = page.read_text(encoding='utf-8')
    for target, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', text):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall('#+ (.*)', path.read_text(encoding='utf-8'))
            assert anchor in [
                heading.lower().replace(' ', '-') for heading in headings
            ]


def test_estimator_doctests_pass():
    failure_count, example_count = doctest.testmod(s3gc_clustering)
    assert example_count and not failure_count
