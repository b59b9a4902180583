import os

import numpy as np
import pytest
import soundfile

from tests.signals import noise, speech

RATE = 16_000
os.environ.setdefault("TRITON_INTERPRET", "1")  # before torch loads Triton, which then needs no GPU


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Two clips from each of eight synthetic talkers, as Common Voice lays them out. The last talker's are noisy."""
    folder, rows = tmp_path_factory.mktemp("clips"), ["client_id\tpath"]
    for talker in range(8):
        for clip in range(2):
            sound = np.pad(speech(2, seed=10 * talker + clip), RATE) + noise(4, level_db=-45 if talker == 7 else -85)
            soundfile.write(folder / f"{talker}_{clip}.flac", sound, RATE)
            rows.append(f"talker {talker}\t{talker}_{clip}.flac")
    (folder / "validated.tsv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    def write(**fields):
        table = {"kind": "speech", "files": r".*\.flac", "talkers": r"validated\.tsv", "least_snr_db": 40}
        table |= {"held_out": 0.4, "licence": "CC0", "credit": "synthetic"} | fields
        lines = [f"{key} = '{value}'" if isinstance(value, str) else f"{key} = {value}" for key, value in table.items()]
        path = tmp_path_factory.mktemp("manifest") / "sources.toml"
        path.write_text("\n".join(["[talkers]", *lines]))
        return str(path)

    return write
