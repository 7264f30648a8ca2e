import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from datasette_cbir.duplicates import candidates
from datasette_cbir.duplicates.candidates import build_tables, look_up, read_hit, view_codes
from datasette_cbir.features.fingerprint import BODY_BYTES, LUMA_BYTES, SIDE


def noise(seed, count):
    return np.random.default_rng(seed).integers(0, 256, (count, BODY_BYTES), np.uint8)


def hits_of(bodies, row):
    views, hits = view_codes(bodies), np.empty(candidates.MAX_HITS, np.int64)
    count = look_up(build_tables(views[:, 0].copy()), views[row], row, hits)
    return [(hit >> 40, *read_hit(hit)) for hit in hits[:count].tolist()]


@given(st.integers(0, 999), st.integers(2, candidates.MAX_BUCKET))
def test_a_few_pictures_are_searched_exhaustively(seed, count):
    bodies = noise(seed, count) // 2 + noise(seed + 1, 1) // 2
    views, expected = view_codes(bodies), set()
    for view, code in enumerate(views[0]):
        for row, other in enumerate(views[:, 0]):
            flips = np.uint64(0), candidates.ODD_BITS
            plain, mirrored = (int(np.bitwise_count(code ^ other ^ flip).sum()) for flip in flips)
            if min(plain, mirrored) <= candidates.MAX_DIFFERING_BITS:
                expected.add((min(plain, mirrored), row, view, mirrored < plain))
    assert set(hits_of(bodies, 0)) == expected


def test_a_mirror_image_shares_its_buckets():
    bodies = noise(0, 2000)
    bodies[-1, :LUMA_BYTES] = np.fliplr(bodies[0, :LUMA_BYTES].reshape(SIDE, SIDE)).ravel()
    assert [hit[1:] for hit in hits_of(bodies, 0)].count((1999, 0, True)) >= candidates.TABLES - 2


def test_a_crowded_bucket_costs_a_bounded_number_of_hits():
    flat = np.zeros((3000, BODY_BYTES), np.uint8)
    for row in 0, 1500, 2999:
        hits = hits_of(flat, row)
        assert len(hits) == candidates.MAX_HITS
        assert max(abs(hit[1] - row) for hit in hits) <= candidates.MAX_BUCKET
