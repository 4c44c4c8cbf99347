"""Now part of `tasklab.models.speech`."""

from importlib import import_module

_speech = import_module("tasklab.models.speech")
SUFFIXES, Unreadable, audible_pieces = _speech.SUFFIXES, _speech.Unreadable, _speech.audible_pieces
RATE = _speech.RATE
