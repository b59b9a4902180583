from aec.kernels import jit


def test_editing_a_constant_in_a_plain_module_renames_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "kernels/jit.py"))
    digests = set()
    for value in (1, 2):
        (tmp_path / "settings.py").write_text(f"LIMIT = {value}")
        digests.add(jit._source_digest.__wrapped__())
    assert len(digests) == 2
