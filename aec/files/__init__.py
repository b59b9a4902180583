"""Audio files: reading them in blocks, and writing results without putting any file at risk."""

from aec.files.destination import check_destination, replacing
from aec.files.reading import AudioFile, blocks_together, open_audio
from aec.files.writing import AudioWriter, write_audio

__all__ = ["AudioFile", "AudioWriter", "blocks_together", "check_destination", "open_audio", "replacing", "write_audio"]
