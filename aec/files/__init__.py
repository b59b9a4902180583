"""Audio files: reading them in blocks, cancelling recorded pairs, and writing without putting any file at risk."""

from aec.files.cancelling import CancelResult, cancel_files
from aec.files.comparing import compare_files
from aec.files.curves import write_curves
from aec.files.destination import check_destination, replacing
from aec.files.folder import PairOutcome, cancel_folder
from aec.files.known_path import compare_on_path
from aec.files.measuring import measure_delay_files, measure_erle_files
from aec.files.pair import Pair, align_pair
from aec.files.reading import AudioFile, open_audio
from aec.files.simulating import simulate_files
from aec.files.trials import Trial
from aec.files.writing import AudioWriter, write_audio

__all__ = [
    "AudioFile",
    "AudioWriter",
    "CancelResult",
    "Pair",
    "PairOutcome",
    "Trial",
    "align_pair",
    "cancel_files",
    "cancel_folder",
    "check_destination",
    "compare_files",
    "compare_on_path",
    "measure_delay_files",
    "measure_erle_files",
    "open_audio",
    "replacing",
    "simulate_files",
    "write_audio",
    "write_curves",
]
