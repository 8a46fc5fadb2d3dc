"""The `mnemogate` program."""

import gc

from . import main

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def start() -> None:
    # The imports make many lasting objects. Searching them for garbage, while they load and
    # again at exit, is a good part of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main(prog_name="mnemogate")
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
