import numpy as np
import pandas as pd
import pytest

import jaxids
from jaxids.data.encoder import Encoder
from jaxids.scorers import Rows
from jaxids.scorers.inputs import Inputs
from jaxids.scorers.joint import recoding
from jaxids.scorers.joint.recoding import COMMON, NEW


def recoder(**columns):
    """From a table like the given one to its recoded values and its excess, by column."""
    flows = jaxids.read(pd.DataFrame(columns), all_normal=True)
    encoder = Encoder.fit(flows, "ranked", "log-only")
    rows = Rows(Inputs.of(flows, encoder), np.zeros(len(flows), int), 1, flows)
    fitted = recoding.fit(rows, rows.x[:])

    def recode(**columns):
        x = encoder.transform(jaxids.read(pd.DataFrame(columns), schema=flows.schema)).T
        results = recoding.for_novelty(fitted, x), recoding.excess(fitted, x)
        return [dict(zip(encoder.owners, np.asarray(one), strict=True)) for one in results]

    return recode


def test_ports_and_categories_are_coded_by_how_often_they_were_seen():
    recode = recoder(dest_port=[443] * 3 + [65535] * 2 + [80], service=list("bbaaac"))
    codes, _ = recode(dest_port=[443, 65535, 65534, 80, np.nan], service=list("abcdd"))
    assert codes["dest_port"].tolist() == [0, 1, NEW, NEW, NEW]
    assert codes["service"].tolist() == [0, 1, NEW, NEW, NEW]


def test_every_port_is_told_from_its_neighbours():
    ports = np.arange(recoding.PORTS)
    seen = np.r_[ports[:COMMON].repeat(9), ports[COMMON::2].repeat(4)]
    codes = recoder(dest_port=np.random.default_rng(0).permutation(seen))(dest_port=ports)[0]
    assert (codes["dest_port"][COMMON:].reshape(-1, 2) == [NEW - 2, NEW]).all()


def test_missing_and_infinite_numbers_lie_just_outside_the_others():
    values = recoder(rate=np.expm1([2, 5, np.nan, 3]))(rate=[np.nan, np.inf, 0])[0]["rate"]
    np.testing.assert_allclose(values, [1, 6, 0], atol=1e-5)


def test_a_volume_stops_at_the_largest_and_few_rows_leave_a_margin():
    for rows, margin in ((2000, 1), (100, 10)):
        sizes = np.random.default_rng(0).choice([40, 999], rows)
        values, excess = recoder(bytes_sent=sizes, ttl=sizes)(bytes_sent=[99_999], ttl=[99_999])
        np.testing.assert_allclose(
            np.exp([values["bytes_sent"], values["ttl"]]), [[1e3], [1e5]], 1e-4
        )
        np.testing.assert_allclose(
            np.exp([excess["bytes_sent"], excess["ttl"]]), [[100 / margin], [1]], 1e-4
        )


def test_a_volume_that_is_infinite_in_normal_traffic_has_no_excess():
    """Such rows would outscore every attack, and could lift the threshold above them all."""
    recode = recoder(bytes_sent=np.r_[np.full(1999, 999.0), np.inf])
    assert recode(bytes_sent=[np.inf])[1]["bytes_sent"] == pytest.approx([0], abs=1e-4)
