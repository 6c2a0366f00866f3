import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
import warnings

import matplotlib
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc.data import planted_graph

SCRIPT = '<script>alert(1)</script>'
CITIES = [SCRIPT, '=SUM(A1) $\\frac{$', '東京 שלום']

# Inspects the report in an iframe, since its own policy blocks scripts.
VIEWER = """<!DOCTYPE html><meta charset="utf-8"><pre id="out"></pre><script>
function inspectFrame(frame) {
  const page = frame.contentDocument;
  const queryAll = (selector) => [...page.querySelectorAll(selector)];
  out.append(JSON.stringify({
    names: queryAll('article h3 bdi').map((name) => name.textContent),
    text: page.body.textContent,
    scripts: queryAll('script, [onerror]').length,
    rendered: queryAll('img').map((image) => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - frame.clientWidth,
    brokenLinks: queryAll('a')
      .filter((link) => !page.querySelector(link.hash)).length,
    requests: frame.contentWindow.performance.getEntriesByType('resource'),
  }) + '\\n');
}</script>
<iframe src="report.html" width="360" onload="inspectFrame(this)"></iframe>
<iframe src="report.html" width="1280" onload="inspectFrame(this)"></iframe>"""


@pytest.fixture(scope='module')
def html_injection_report(make_clique_graph, fit_and_describe):
    ids = [f'"><img src=x onerror=f({node})>' + 'w' * 999 for node in range(60)]
    graph = make_clique_graph(
        ids=np.array(ids, object),
        name=[f'{node}' + 'W' * 20_000 for node in range(60)],
        **{'<b>city</b>': CITIES, SCRIPT: [1.5, 2e30, -1e-9]},
    )
    notes = [SCRIPT + 'x' * 10**6]
    description = fit_and_describe(graph, 'auto', feature_weight=0)
    return dataclasses.replace(
        description, notes=notes, label_scores={SCRIPT: -0.1}
    )


@pytest.fixture
def dump_dom(tmp_path):
    """Returns the DOM of a file, once its scripts have run."""
    if (program := shutil.which('chromium')) is None:
        required = os.environ.get('S3GC_REQUIRE_BROWSER') == '1'
        (pytest.fail if required else pytest.skip)('needs chromium')
    command = [
        program,
        '--headless',
        '--disable-gpu',
        '--disable-quic',
        '--no-first-run',
        '--disable-background-networking',
        '--disable-component-update',
        '--disable-sync',
        '--allow-file-access-from-files',
        f'--user-data-dir={tmp_path / "profile"}',
        '--dump-dom',
    ]
    if hasattr(os, 'geteuid') and os.geteuid() == 0:
        command.append('--no-sandbox')
    return lambda file: subprocess.run(
        [*command, file.as_uri()], capture_output=True, check=True, timeout=180
    ).stdout.decode()


@pytest.mark.browser
def test_page_renders_in_narrow_and_wide_viewports(
    html_injection_report, dump_dom, tmp_path
):
    (tmp_path / 'report.html').write_text(
        html_injection_report.to_html(), encoding='utf-8'
    )
    (tmp_path / 'viewer.html').write_text(VIEWER, encoding='utf-8')
    dom = dump_dom(tmp_path / 'viewer.html')
    lines = re.search('<pre id="out">(.*?)</pre>', dom, re.DOTALL)[1]
    views = [json.loads(line) for line in html.unescape(lines).splitlines()]
    assert len(views) == 2
    for view in views:
        assert view['names'] == CITIES
        assert '<b>city</b>' in view['text'] and '"><img src=x' in view['text']
        assert (
            view['scripts'] == view['brokenLinks'] == 0
            and view['requests'] == []
        )
        assert view['rendered'] == [True] * 3
        assert view['overflow'] <= 0


def test_input_text_is_escaped_and_truncated(html_injection_report):
    page = html_injection_report.to_html()
    assert '<script' not in page and html.escape(SCRIPT) in page
    assert "default-src 'none'" in page and len(page) < 300_000
    links = re.findall('(?:src|href)="([^"]*)"', page)
    assert links and all(link.startswith(('data:', '#')) for link in links)

    frame = html_injection_report._repr_html_()
    assert frame.count('<') == 2 and frame.startswith('<iframe sandbox ')
    assert html.escape(SCRIPT) in html.unescape(frame)


def test_figures_accept_any_name_and_preserve_matplotlib_state(
    html_injection_report,
):
    from matplotlib._pylab_helpers import Gcf

    initial_state = dict.copy(matplotlib.rcParams), len(Gcf.figs)
    with warnings.catch_warnings():
        warnings.simplefilter('error')
        plots = (
            html_injection_report.plot_map,
            html_injection_report.plot_links,
            html_injection_report.plot_n_clusters,
        )
        nodes, links, curve = figures = [plot() for plot in plots]
        assert all(
            figure._repr_png_().startswith(b'\x89PNG') for figure in figures
        )
    assert (dict.copy(matplotlib.rcParams), len(Gcf.figs)) == initial_state

    assert [len(line.get_xdata()) for line in nodes.axes[0].lines] == [
        30,
        20,
        10,
    ]
    legend = [
        text.get_text() for text in nodes.axes[0].get_legend().get_texts()
    ]
    assert legend[1] == f'1  {CITIES[1]}'
    assert len(links.axes[0].collections[0].get_segments()) == 1
    line = curve.axes[0].lines[0]
    assert line.get_xdata()[np.argmax(line.get_ydata())] == 3


@pytest.mark.parametrize(
    'num_nodes, n_clusters', [(1, 1), (30, 1), (2, 2), (30, 2)]
)
def test_pages_without_edges(fit_and_describe, num_nodes, n_clusters):
    data = Data(torch.randn(num_nodes, 2), torch.zeros(2, 0).long())
    with warnings.catch_warnings():
        warnings.simplefilter('error', RuntimeWarning)
        description = fit_and_describe(data, n_clusters)
        page = re.sub('base64,[^"]*', '', description.to_html())
    assert page.count('<article') == n_clusters and page.count('<img') == 1
    assert not re.search(r'\b(nan|None|inf)\b', page)
    with pytest.raises(ValueError, match="'n_clusters_scores' is empty"):
        description.plot_n_clusters()


@pytest.mark.slow
def test_page_size_is_bounded_for_many_clusters(fit_and_describe):
    data = planted_graph(6000, 100, num_features=16)
    description = fit_and_describe(data, 5000, refine=False, out_channels=8)
    page = description.to_html()
    assert len(description.to_json()['clusters']) == 5000
    assert all(description.clusters.members)
    assert page.count('<article') == 60 and '4,700 smaller clusters' in page
    assert len(page) < 600_000
