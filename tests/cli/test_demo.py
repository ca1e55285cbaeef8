def test_the_demo_says_that_it_is_simulated_and_ends_on_the_attacks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxids.cli.demo.ROWS", 1500)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jaxids-demo.html").write_text("mine")
    outcome = cli("demo", "--set", "joint.trees=5", "--set", "training.evaluations=50")
    assert outcome.status == 0 and outcome.out.startswith("These 1,500 flows are simulated")
    incidents = outcome.out.partition("A day on a simulated network")[2]
    assert all(f". {kind}  " in incidents for kind in ("port-scan", "beacon", "upload"))
    assert (tmp_path / "jaxids-demo.html").read_text() == "mine"
    assert "simulated" in (tmp_path / "jaxids-demo-2.html").read_text(encoding="utf-8").lower()
