"""The texts that a task is compared with. With examples there can be 200,000, too many to copy in a call."""

from collections import ChainMap


class Pool(dict[str, str]):
    """Texts by fingerprint, which pass or fail the filters together."""

    # The filling of the index that is known to hold them all.
    held_by: object = None


class Pools(ChainMap[str, str]):
    def __init__(self, *pools: Pool) -> None:
        super().__init__(*pools)
        self.pools = pools

    def __len__(self) -> int:
        """An upper bound on the number of texts: one in two pools counts twice."""
        return sum(map(len, self.pools))
