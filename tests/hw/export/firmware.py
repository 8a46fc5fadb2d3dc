"""A generated C driver in this process, talking to a simulated core over the stream bus."""

import ctypes

import numpy as np

from mnemogate.hw.export.c_code import c_member
from mnemogate.hw.export.rendering import render
from mnemogate.hw.export.units import Units
from mnemogate.hw.messages import Beats, pack, unpack
from mnemogate.hw.protocol import Verb
from mnemogate.sim import tools

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
WRONG_CORE, NO_WEIGHTS, OTHER_WEIGHTS = -2, -4, -5

_WORDS = ctypes.POINTER(ctypes.c_uint32)
_SEND = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, _WORDS, ctypes.c_int)
_RECEIVE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, _WORDS, ctypes.POINTER(ctypes.c_int))


class _Device(ctypes.Structure):
    _fields_ = (("context", ctypes.c_void_p), ("send", _SEND), ("receive", _RECEIVE))


class Firmware:
    """The driver of `design` under the name `core`, with `more` C after it."""

    def __init__(self, design, transport, folder, more=""):
        (folder / "core.h").write_text(render("driver.h", design, "stream", "core"))
        (folder / "core.c").write_text(render("driver.c", design, "stream", "core") + more)
        tools.run(["cc", *STRICT, "-O2", "-shared", "-fPIC", "-o", "core.so", "core.c"], folder)
        tools.run([tools.compiler(), "-Wall", "-Werror", "-fsyntax-only", "-x", "c++", "core.h"], folder)
        self.transport = transport
        self._library = ctypes.CDLL(str(folder / "core.so"))
        self._beat_words = design.protocol.requests.beat_bits // 32
        self._sent, self._answers = [], []
        self._device = _Device(None, _SEND(self._send), _RECEIVE(self._receive))

    def call(self, function, *arrays):
        return getattr(self._library, function)(ctypes.byref(self._device), *(each.ctypes for each in arrays))

    def _send(self, context, beat, last):
        self._sent.append(beat[: self._beat_words])
        if last:
            ends = np.arange(len(self._sent)) == len(self._sent) - 1
            answer = self.transport.exchange(Beats(np.array(self._sent, np.uint32), ends))
            self._sent, self._answers = [], answer.data.tolist()
        return 0

    def _receive(self, context, beat, last):
        for at, word in enumerate(self._answers.pop(0)):
            beat[at] = word
        last[0] = not self._answers
        return 0


class ModelCore:
    """A transport that the design's own machine answers, for tests that need no RTL."""

    def __init__(self, design):
        self.protocol, self.machine = design.protocol, design.reference()
        self.levels = []

    def exchange(self, request):
        verb, responses = Verb(request.data[0, 0] & 0xFF), self.protocol.responses
        fields = unpack(self.protocol.requests, verb, request.data.reshape(1, -1))
        answers = getattr(self.machine, verb.word)(*fields)
        self.levels.append(fields[0][0])
        return Beats.of_messages(pack(responses, verb, answers), responses.beat_bits)


def by_position(design):
    """C that calls the driver in units with arrays of doubles, which hold a category as its position."""

    def filled(signals, struct, array):
        kinds = (f"core_{each.name}_label" if each.column.words else "double" for each in signals)
        pairs = enumerate(zip(signals, kinds, strict=True))
        return "".join(
            f"{struct}.{c_member(each.name)} = ({kind}){array}[{at}];\n" for at, (each, kind) in pairs
        )

    inputs, outputs = design.signals.inputs, design.signals.outputs
    start = "core_inputs inputs = {0}; core_outputs outputs = {0};\n" + filled(inputs, "inputs", "x")
    answers = "".join(f"y[{at}] = outputs.{c_member(each.name)};\n" for at, each in enumerate(outputs))
    text = (
        f"int predict(core_device *device, const double *x, double *y) {{ {start}"
        f"const int answer = core_predict(device, &inputs, &outputs); {answers} return answer; }}\n"
    )
    for lesson in Units(design).lessons:
        if Units(design).restores and not lesson.others:
            text += (
                f"int train(core_device *device, const double *x, const double *y) {{ {start}"
                "(void)y; (void)outputs; return core_train(device, &inputs); }\n"
            )
        elif lesson.targets:
            call, mask = (
                "correct" if lesson.verb == Verb.ADJUST else "train",
                ", (uint8_t[]){1}" * len(lesson.others),
            )
            text += (
                f"int {call}(core_device *device, const double *x, const double *y) {{ {start}"
                f"{filled(outputs, 'outputs', 'y')}"
                f"return core_{call}(device, &inputs, &outputs{mask}); }}\n"
            )
    return text
