import numpy as np

from metrics.scoring import matches


def test_weights_are_summed_by_citation_across_blocks(monkeypatch):
    monkeypatch.setattr(matches, "BLOCK_SIZE", 2)
    matched = matches.HeadingMatches.from_keys({1: "ab", 2: "", 3: "c"}, {1: "a", 2: "b", 3: "abc"})
    weights = np.array([{"a": 1, "b": 10, "c": 100}[key] for key in matched.encoder.keys])

    assert matched.sum_weights(weights).tolist() == [[11, 1, 1], [0, 10, 0], [100, 111, 100]]
