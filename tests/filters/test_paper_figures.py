import json
import sys

import pytest

from scripts import paper_figures


@pytest.mark.slow
def test_draws_the_three_figures_and_a_fourth_from_line_models(tmp_path, monkeypatch, capsys):
    models = tmp_path / "models.json"
    models.write_text(json.dumps({"models": {"D.0": {"gain": 0.01, "coefficients": [3, -20, 9]}}}))
    monkeypatch.setattr(paper_figures, "RUNS", 1)
    monkeypatch.setattr(sys, "argv", ["paper_figures.py", "-o", str(tmp_path), "--g168", str(models)])
    paper_figures.main()
    assert {file.stem for file in tmp_path.glob("*.png")} == {"sparse-tracking", "single-tap", "all-ones", "g168"}
    assert capsys.readouterr().out.count("not reached") == 1  # INLMS on the single tap
