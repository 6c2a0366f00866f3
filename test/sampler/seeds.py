from torch_geometric.sampler import BaseSampler, SamplerOutput


class SeedsOnly(BaseSampler):
    """Samples no edges, so that ``NodeLoader`` requires no extension."""

    def sample_from_nodes(self, index):
        no_edges, metadata = index.node[:0], (index.input_id, index.time)
        return SamplerOutput(
            index.node, no_edges, no_edges, no_edges, metadata=metadata
        )

    def sample_from_edges(self, index, neg_sampling=None):
        raise NotImplementedError
