"""Finds the spatial domains of tissue sections, and plots them.

Each section is an .h5ad file with the expression in `X` and the coordinates in
`obsm['spatial']`. Requires anndata.
"""

import argparse
from pathlib import Path

import anndata
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from torch_geometric_s3gc import S3GCClustering

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, required=True, help='a directory of .h5ad files'
)
parser.add_argument('--n_clusters', type=int, help='(default: selected)')
parser.add_argument('--out', type=Path, default=Path('domains.png'))
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()

paths = sorted(args.root.glob('*.h5ad'))
if not paths:
    parser.error(f"'{args.root}' has no .h5ad file")

# One fit of all sections gives a domain the same number in each. The fit
# connects only cells that have the same value in `obs['section']`.
sections = {path.stem: anndata.read_h5ad(path) for path in paths}
adata = anndata.concat(sections, label='section', index_unique='-')

model = S3GCClustering(args.n_clusters or 'auto', random_state=args.seed)
adata.obs['domain'] = model.fit_predict(adata)
print(adata.obs.groupby(['section', 'domain']).size().unstack(fill_value=0))

palette = matplotlib.colormaps['tab10' if model.n_clusters_ <= 10 else 'tab20']
colors = palette(np.arange(model.n_clusters_) % palette.N)
figure = Figure((4 * len(sections) + 1, 4), layout='constrained')
for index, name in enumerate(sections, 1):
    section = adata[adata.obs['section'] == name]
    x, y = np.asarray(section.obsm['spatial']).T[:2]
    axes = figure.add_subplot(1, len(sections), index, title=name, aspect=1)
    marker_size = min(30_000 / section.n_obs, 30)
    axes.scatter(x, y, marker_size, colors[section.obs['domain']], linewidths=0)
    axes.set_axis_off()
handles = [Patch(color=color, label=str(i)) for i, color in enumerate(colors)]
figure.legend(handles=handles, title='Domain', loc='outside right center')
figure.savefig(args.out, dpi=150)
print(f'Wrote {args.out}')
