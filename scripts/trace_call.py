"""Plot the canceller's inner signals over a recorded pair, to find out why a call went wrong.

python -m scripts.trace_call far.wav mic.wav trace.png [state.lag filters.norms ...]
"""

import argparse

import soundfile
import soxr

import aec
from aec.canceller.trace import OVERVIEW, trace
from aec.plots import plot_trace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("far", "mic", "picture"):
        parser.add_argument(name)
    parser.add_argument("names", nargs="*", default=OVERVIEW, help="dotted paths into `Pipeline`, in pipeline.py")
    args = parser.parse_args()
    (far, far_rate), (mic, rate) = (soundfile.read(path, dtype="float32") for path in (args.far, args.mic))
    try:
        traced = trace(mic=mic, far=soxr.resample(far, far_rate, rate), sample_rate=rate, names=args.names)
    except aec.InputError as error:
        parser.error(str(error))
    plot_trace(traced.signals, traced.block_s).savefig(args.picture)


if __name__ == "__main__":
    main()
