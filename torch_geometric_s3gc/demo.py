"""Synthetic example tables with realistic columns."""

import numpy as np
import pandas as pd

from .data import planted_graph

HOBBIES = {
    'cycling': 'cycling gravel bikes touring climbs',
    'baking': 'baking sourdough pastry recipes cakes',
    'jazz': 'jazz saxophone vinyl concerts piano',
    'gardening': 'gardening roses compost seeds orchids',
    'chess': 'chess openings puzzles blitz endgames',
    'climbing': 'climbing bouldering alpine ropes summits',
    'astronomy': 'astronomy telescopes comets planets eclipses',
    'pottery': 'pottery glazes clay kilns ceramics',
    'sailing': 'sailing regattas dinghies knots harbours',
    'cinema': 'cinema westerns directors festivals noir',
    'birding': 'birding owls warblers binoculars wetlands',
    'poetry': 'poetry sonnets haiku readings verse',
}
COMMON_WORDS = (
    'coffee travel family friends weekends music dogs cats books food'
)
CITIES = 'Lisbon Oslo Kraków Turin Leeds Ghent Lyon Graz Malmö Porto Cork Bern'
FIRST_NAMES = 'Ada Ben Chloé Dev Elif Finn Gia Hugo Ines Jun Kofi Lena Mei Omar'
LAST_NAMES = 'Adler Berg Costa Diaz Eze Fox Gill Haas Ito Joshi Khan Lind Novak'
PLANS = 'Free Plus Family'


def demo_tables(
    num_nodes: int = 5000, num_groups: int = 8, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generates the edges and nodes of a club whose members share hobbies.

    Each column is weakly correlated with the true label ``group``, or is
    independent of it, as are 45% of the edges.
    """
    data = planted_graph(
        num_nodes, num_groups, num_features=0, edge_signal=0.55, seed=seed
    )
    group, rng = data.y.numpy(), np.random.default_rng(seed + 1)

    def sample_words(words: str) -> np.ndarray:
        return rng.choice(np.array(words.split(), object), num_nodes)

    def mix_values(
        signal_fraction: float, signal: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        return np.where(rng.random(num_nodes) < signal_fraction, signal, noise)

    def assign_word_per_group(words: str) -> np.ndarray:
        order = rng.permutation(np.array(words.split(), object))
        return order[group % len(order)]

    def sample_latent_variable() -> np.ndarray:
        means = rng.permutation(np.linspace(-1, 1, num_groups))
        return means[group] + rng.standard_normal(num_nodes)

    topics = np.array([words.split() for words in HOBBIES.values()], object)
    all_words = ' '.join([*HOBBIES.values(), *[COMMON_WORDS] * 8])

    def sample_topic_words() -> np.ndarray:
        word_index = rng.choice(5, num_nodes, p=[0.4, 0.24, 0.16, 0.12, 0.08])
        return mix_values(
            0.3,
            topics[group % len(topics), word_index],
            sample_words(all_words),
        )

    numbers = rng.permutation(num_nodes)
    ids = np.array([f'm{number:05}' for number in numbers], object)
    days = (1500 + 350 * sample_latent_variable()).clip(0, 3000).astype(int)
    hobbies = list(HOBBIES)
    group_names = [
        hobbies[index % len(hobbies)]
        + (f' {index}' if index >= len(hobbies) else '')
        for index in range(num_groups)
    ]
    nodes = pd.DataFrame(
        {
            'id': ids,
            'name': sample_words(FIRST_NAMES) + ' ' + sample_words(LAST_NAMES),
            'email': ids + '@example.com',
            'city': mix_values(
                0.35, assign_word_per_group(CITIES), sample_words(CITIES)
            ),
            'plan': mix_values(
                0.25, assign_word_per_group(PLANS), sample_words(PLANS)
            ),
            'spend': np.exp(4.5 + 0.9 * sample_latent_variable()).round(2),
            'joined': (np.datetime64('2016-01-01') + days).astype(str),
            'about': [
                'Into {}, {} and {}. Ask me about {}!'.format(*words)
                for words in zip(*(sample_topic_words() for _ in range(4)))
            ],
            'group': np.array(group_names)[group],
        }
    )
    for column in 'city', 'spend', 'joined', 'about':
        nodes[column] = nodes[column].mask(rng.random(num_nodes) < 0.04)

    edge_index = data.edge_index.numpy()
    edge_index = edge_index[:, edge_index[0] < edge_index[1]]
    source, target = ids[rng.permutation(edge_index, axis=1)]
    return pd.DataFrame({'source': source, 'target': target}), nodes
