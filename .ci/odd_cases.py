"""Cancel the bundled pair in the shapes that strain the kernels' sizes. CI runs this with bounds checks on."""

import numpy as np
import soundfile
import soxr

import aec

CASES = [
    (8_000, {"tail_ms": 16}),
    (11_025, {"algorithm": "pnlms"}),
    (16_000, {}),
    (48_000, {"denoise": True}),
    (44_100, {"algorithm": "eg", "far_channels": 2}),
    (192_000, {"algorithm": "nlms", "tail_ms": 2_000}),
    (16_000, {"domain": "time", "tail_ms": 100, "far_channels": 3}),
    (22_050, {"domain": "time", "tail_ms": 60, "algorithm": "eg"}),
    (8_000, {"domain": "time", "algorithm": "pnlms++"}),
]

far, recorded_rate = soundfile.read("far.wav", dtype="float32", frames=9 * 16_000)
mic, _ = soundfile.read("mic.wav", dtype="float32", frames=len(far))
mic = np.insert(mic, 5 * recorded_rate, np.zeros(recorded_rate // 3))[: len(far)]  # the delay jumps

for rate, options in CASES:
    played, heard = (soxr.resample(signal, recorded_rate, rate) for signal in (far, mic))
    played = np.outer(played, np.ones(options.get("far_channels", 1), np.float32))
    out = aec.EchoCanceller(rate, **options).process(mic=heard, far=played)
    erle_db = 10 * np.log10(np.sum(heard[-2 * rate :] ** 2) / np.sum(out[-2 * rate :] ** 2))
    print(f"{rate} Hz {options}: {erle_db:.0f} dB")
    assert erle_db > 10

two_speakers = 0.5 * np.roll(far, recorded_rate // 2) + 0.2 * np.roll(far, recorded_rate // 10)
canceller = aec.EchoCanceller(recorded_rate)
canceller.process(mic=two_speakers, far=far)
assert np.abs(canceller.echo_path()[[recorded_rate // 10, recorded_rate // 2]]).min() > 0.02, "the filter has not grown"
