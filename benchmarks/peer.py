"""A peer listening for one phrase in a 16 kHz WAV file: peer.py pocketsphinx|microwakeword FILE"""

import sys
import wave


def pocketsphinx(blocks):
    from pocketsphinx import Decoder

    decoder = Decoder(keyphrase="alexa", kws_threshold=1e-20, loglevel="FATAL")
    decoder.start_utt()
    for block in blocks:
        decoder.process_raw(block)
        if decoder.hyp():
            print("heard")
            decoder.end_utt()
            decoder.start_utt()


def microwakeword(blocks):
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    detector, front_end = MicroWakeWord.from_builtin(Model.ALEXA), MicroWakeWordFeatures()
    for block in blocks:
        for features in front_end.process_streaming(block):
            if detector.process_streaming(features):
                print("heard")


if __name__ == "__main__":
    with wave.open(sys.argv[2]) as file:
        {"pocketsphinx": pocketsphinx, "microwakeword": microwakeword}[sys.argv[1]](
            iter(lambda: file.readframes(1280), b"")
        )
