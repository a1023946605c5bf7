from storecast.core import progress


def test_long_work_shows_a_bar_only_to_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    for terminal in ("1", "0"):
        monkeypatch.setenv("TTY_COMPATIBLE", terminal)
        assert progress.collect(range(3), 3, "Fitting") == [0, 1, 2]
        assert ("Fitting" in capsys.readouterr().err) == (terminal == "1")
