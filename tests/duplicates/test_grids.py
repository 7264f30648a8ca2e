import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import correlate1d

from datasette_cbir.duplicates.grids import blur, crop

GRIDS = arrays(np.uint8, (6, 6)).map(np.float32)


@given(GRIDS, st.floats(0, 0.3), st.floats(0, 0.3))
def test_blur_is_a_convolution_that_leaves_edges_alone(grid, down, across):
    expected = grid.copy()
    expected[1:-1] = correlate1d(expected, [down, 1 - 2 * down, down], 0)[1:-1]
    expected[:, 1:-1] = correlate1d(expected, [across, 1 - 2 * across, across], 1)[:, 1:-1]
    assert blur(grid, down, across) == pytest.approx(expected, abs=1e-3)


@given(arrays(float, (2, 2), elements=st.floats(0.1, 0.2)))
def test_a_crop_samples_the_same_smooth_picture(cuts):
    def waves(frame):
        y, x = (start + (np.arange(20) + 0.5) / 20 * (end - start) for start, end in frame)
        return np.outer(np.sin(9 * y), np.cos(14 * x)).astype(np.float32)

    frame = np.abs([0, 1] - cuts)
    assert crop(waves([(0, 1)] * 2), frame) == pytest.approx(waves(frame), abs=0.03)


@given(GRIDS)
def test_a_frame_past_the_edges_repeats_them(grid):
    assert crop(grid, np.array([[-9.0, -8.0], [8.0, 9.0]])) == pytest.approx(grid[0, -1], abs=1e-3)
