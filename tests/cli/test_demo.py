def test_the_demo_ends_on_the_simulated_attacks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxids.cli.demo.ROWS", 1000)
    monkeypatch.setattr("jaxids.cli.train.write_report", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    shown = cli("demo", "--set", "joint.trees=5", "--set", "training.evaluations=50").out
    incidents = shown.partition("A day on a simulated network")[2]
    assert all(f". {kind}  " in incidents for kind in ("port-scan", "beacon", "upload"))
