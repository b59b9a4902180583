"""The command that gets the audio, and the manifest that it reads."""

import re
import shutil
import subprocess
from dataclasses import fields

import pytest
import soundfile
from click.testing import CliRunner

from aec.simulate import Material
from tests.systems import require
from training.data.__main__ import main
from training.data.library import read_material
from training.data.sources import MANIFEST, read_manifest


def get(folder, manifest, *options):
    return CliRunner().invoke(main, [str(folder), "--manifest", manifest, *map(str, options)])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.wav")}


@pytest.mark.parametrize("source", read_manifest(MANIFEST), ids=lambda source: source.name)
def test_each_source_is_pinned_and_free_to_train_on(source):
    assert source.kind in {kind.name for kind in fields(Material)} and source.credit
    assert re.fullmatch("[0-9a-f]{40}", source.commit) or not source.repository
    assert source.licence and not re.search("GPL|-SA|-NC", source.licence)


def test_talkers_are_sifted_trimmed_and_each_in_one_split(tmp_path, clips, manifest):
    assert get(tmp_path, manifest(leave_out="0_.*"), "--local", "talkers", clips).exit_code == 0
    training, validation = (read_material(tmp_path, split).speech for split in ("training", "validation"))
    assert training and validation and len({each.path.name for each in training + validation}) == 6
    assert all(3.8 < len(each.samples) / each.rate < 4.5 for each in training + validation)


def test_no_more_of_a_talker_is_decoded_than_is_asked_for(tmp_path, clips, manifest):
    get(tmp_path, manifest(), "--local", "talkers", clips, "--talker-seconds", 2)
    assert 0 < max(soundfile.info(path).duration for path in tmp_path.rglob("*.wav")) <= 2


def test_a_repository_is_read_at_its_commit_whether_fetched_or_local(tmp_path, clips, manifest):
    require(shutil.which("git"), "git")
    repository = shutil.copytree(clips, tmp_path / "repository")

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", repository, *identity, *words], text=True).strip()

    for words in (["init"], ["add", "."], ["commit", "-m", "clips"], ["rm", "1_*"], ["commit", "-m", "fewer"]):
        git(*words)
    pinned = manifest(repository=repository.as_uri(), commit=git("rev-parse", "HEAD~"))
    get(tmp_path / "folder", pinned, "--local", "talkers", clips)
    get(tmp_path / "local", pinned, "--local", "talkers", repository)
    get(tmp_path / "fetched", pinned)
    assert len(contents(tmp_path / "folder")) == 7
    assert contents(tmp_path / "fetched") == contents(tmp_path / "local") == contents(tmp_path / "folder")


def test_a_wrong_name_or_folder_is_refused(tmp_path, clips, manifest):
    assert "no source named talker" in get(tmp_path, manifest(), "--local", "talker", clips).output
    assert "no usable audio" in get(tmp_path / "audio", manifest(), "--local", "talkers", tmp_path).output
