import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def shop():
    """Makes a log without the simulator: three items of known appeal, examined at 1, 1/2 and 1/4."""

    def make(pages=20_000, moved=0.3, appeal=(0.3, 0.8, 0.5), look=(1, 0.5, 0.25), names=("A", "B", "C"), seed=0):
        rng = np.random.default_rng(seed)
        item = np.where(rng.random((pages, 1)) < moved, rng.random((pages, 3)).argsort(), np.arange(3))
        click = rng.random((pages, 3)) < np.array(appeal)[item] * look
        columns = {"page_id": np.repeat(np.arange(pages), 3), "item": np.array(names)[item.ravel()]}
        return pl.DataFrame({**columns, "rank": np.tile([1, 2, 3], pages), "click": click.ravel()}).with_columns(
            query=pl.lit("shoes")
        )

    return make
