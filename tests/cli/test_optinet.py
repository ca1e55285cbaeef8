import pytest

from jaxids.config.loading import load_config
from jaxids.data import read, simulate


@pytest.mark.parametrize("sample", ["iotid20_tabs.csv", "cic2017_flows85_friday.csv"])
def test_only_the_papers_config_lets_the_source_port_in(samples, sample):
    ours, papers = (
        set(read(samples / sample, keep=load_config(name).data.identifiers).features)
        for name in ("optinet", "optinet-paper")
    )
    assert papers - ours in ({"Src_Port"}, {"Source Port"})


def test_optinet_selects_trains_and_is_fine_tuned(cli, tmp_path):
    simulate(1500, 0).to_csv(path := tmp_path / "flows.csv", index=False)
    settings = "select.iterations=3", "select.keep=4", "finetune.optimizer=annealing"
    options = [word for setting in settings for word in ("--set", setting)]
    trained = cli(
        "train", path, "--config", "optinet", *options, "--out", tmp_path / "ids", "--json"
    )
    assert len(trained.json["features"]) <= 4
    assert trained.json["metrics"]["accuracy"] > 0.9
    assert cli("evaluate", tmp_path / "ids", path, "--json").json["metrics"]["accuracy"] > 0.9
