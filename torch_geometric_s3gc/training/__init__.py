"""From a graph to its node embeddings."""
