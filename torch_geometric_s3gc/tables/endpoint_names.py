"""Infers from the names of two columns whether their ids have one type."""

from enum import Enum, auto

from .readers.column_names import (
    SOURCE_NAMES,
    TARGET_NAMES,
    find_paired_columns,
    has_source_and_target,
    split_name,
)

# Synonyms for a node type. Words in different rows denote different types.
NODE_TYPES = [
    set(row.split())
    for row in (
        'user customer client person member visitor player student patient '
        'employee author actor reviewer buyer voter investor director',
        'item product sku asin article book isbn movie film title song track '
        'album game app recipe business restaurant listing paper publication '
        'document doc post video page url repo repository project course',
        'tag keyword word term topic category genre skill ingredient',
        'group community team club company organization event forum artist',
        'order basket transaction session invoice playlist',
        'gene protein',
        'drug compound',
        'disease phenotype pathway',
    )
]
ID_WORDS = {'id', 'idx', 'index', 'key', 'no', 'nr', 'number', 'name', 'code'}
# Words that distinguish the two endpoints of one node type.
ROLE_WORDS = {
    *SOURCE_NAMES,
    *TARGET_NAMES,
    *('0', '1', '2', 'a', 'b', 'x', 'y', 'i', 'j', 'u', 'v', 'left', 'right'),
    *('first', 'second', 'start', 'end', 'origin', 'other', 'parent', 'child'),
    *('cited', 'citing', 'related', 'similar', 'linked'),
}
# These denote a node of the same type as the other endpoint.
RELATIVE_WORDS = {
    *('parent', 'friend', 'neighbor', 'neighbour', 'follower', 'followee'),
    *('coauthor', 'opponent', 'partner', 'peer', 'contact', 'manager'),
    *('supervisor', 'referrer', 'reference', 'citation'),
}


class NameRelation(Enum):
    SAME_TYPE = auto()  # 'from_account' and 'to_account'.
    DIFFERENT_TYPES = auto()  # 'user_id' and 'item_id'.
    DIFFERENT_ENTITIES = auto()  # 'buyer_id' and 'seller_id'.
    DIRECTION_ONLY = auto()  # 'source' and 'target'.
    UNKNOWN = auto()


def relate_names(first: str, second: str) -> NameRelation:
    word_sets = [set(split_name(name)) for name in (first, second)]
    first_words, second_words = (words - ID_WORDS for words in word_sets)
    first_types, second_types = map(_find_types, (first_words, second_words))
    if first_types and second_types and first_types.isdisjoint(second_types):
        return NameRelation.DIFFERENT_TYPES

    distinct_words = first_words ^ second_words
    shared_words = first_words & second_words - ROLE_WORDS
    if distinct_words & RELATIVE_WORDS or (
        shared_words and distinct_words and distinct_words <= ROLE_WORDS
    ):
        return NameRelation.SAME_TYPE
    if has_source_and_target([first, second]):
        return NameRelation.DIRECTION_ONLY
    if distinct_words <= ROLE_WORDS:
        return NameRelation.UNKNOWN
    if find_paired_columns([first, second]):
        return NameRelation.SAME_TYPE
    are_ids = all(words & ID_WORDS for words in word_sets)
    if are_ids or first_types or second_types:
        return NameRelation.DIFFERENT_ENTITIES
    return NameRelation.UNKNOWN


def _find_types(words: set[str]) -> set[int]:
    stems = words | {word.removesuffix('id') for word in words}
    stems |= {word.removesuffix('s') for word in words}
    return {index for index, names in enumerate(NODE_TYPES) if stems & names}
