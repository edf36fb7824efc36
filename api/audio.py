"""WAV files."""

from funcgraph.library.io.audio import decode_wav, encode_wav

__all__ = ["decode_wav", "encode_wav"]
